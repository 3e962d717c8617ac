"""Small two-stage programs as SMPS files, and an extensive form that is independent of the library."""

import copy

import numpy as np
from scipy.optimize import Bounds, LinearConstraint, milp

FARMER = {
    "cor": """NAME          FARMER
OBJSENSE
    MAX
ROWS
 N  PROFIT
 L  LAND
 G  WHEAT
 G  CORN
 G  BEETS
COLUMNS
    X1        PROFIT    -150           LAND      1
    X1        WHEAT     2.5
    X2        PROFIT    -230           LAND      1
    X2        CORN      3
    X3        PROFIT    -260           LAND      1
    X3        BEETS     20
    Y1        PROFIT    -238           WHEAT     1
    Y2        PROFIT    -210           CORN      1
    W1        PROFIT    170            WHEAT     -1
    W2        PROFIT    150            CORN      -1
    W3        PROFIT    36             BEETS     -1
    W4        PROFIT    10             BEETS     -1
RHS
    RHS       LAND      500            WHEAT     200
    RHS       CORN      240
BOUNDS
 UP BND       W3        6000
ENDATA
""",
    "tim": """TIME          FARMER
PERIODS
    X1        LAND                     SPRING
    Y1        WHEAT                    AUTUMN
ENDATA
""",
    "sto": """STOCH         FARMER
SCENARIOS     DISCRETE
 SC GOOD      ROOT      0.333333       AUTUMN
    X1        WHEAT     3
    X2        CORN      3.6
    X3        BEETS     24
 SC USUAL     ROOT      0.333333       AUTUMN
 SC BAD       ROOT      0.333333       AUTUMN
    X1        WHEAT     2
    X2        CORN      2.4
    X3        BEETS     16
ENDATA
""",
}
YIELDS = {"WHEAT:X1": [3, 2.5, 2], "CORN:X2": [3.6, 3, 2.4], "BEETS:X3": [24, 20, 16]}

# A and B are decided first. There is a row of each kind, and BAND is a range from 2 to 6.
CORE = """NAME          SHOP
ROWS
 N  COST
 L  BUDGET
 G  NEED
 L  ROOM
 E  FLOW
 L  BAND
COLUMNS
    A         COST      2              BUDGET    1
    A         NEED      1              ROOM      -1
    B         COST      3              BUDGET    1
    B         NEED      2              FLOW      1
    U         COST      7              NEED      1
    U         BAND      1
    V         COST      -4             ROOM      1
    V         BAND      1
    P         COST      1.5            FLOW      1
    Q         COST      2              FLOW      -1
    S         COST      20             NEED      1
RHS
    LIMITS    COST      -10            BUDGET    9
    LIMITS    NEED      12             ROOM      1
    LIMITS    FLOW      2              BAND      6
RANGES
    SPANS     BAND      4
BOUNDS
 UP BND       V         4
ENDATA
"""
TIME = "TIME SHOP\nPERIODS\n A BUDGET T1\n U NEED T2\nENDATA\n"
VARIABLES, ROWS = list("ABUVPQS"), ["BUDGET", "NEED", "ROOM", "FLOW", "BAND"]
_SHOP = {
    "cost": np.array([2, 3, 7, -4, 1.5, 2, 20]),
    "matrix": np.array(
        [
            [1, 1, 0, 0, 0, 0, 0],
            [1, 2, 1, 0, 0, 0, 1],
            [-1, 0, 0, 1, 0, 0, 0],
            [0, 1, 0, 0, 1, -1, 0],
            [0, 0, 1, 1, 0, 0, 0.0],
        ]
    ),
    "rhs": np.array([9, 12, 1, 2, 6.0]),
    "below": np.array([np.inf, 0, np.inf, 0, 4]),
    "above": np.array([0, np.inf, 0, 0, 0]),
    "lower": np.zeros(7),
    "upper": np.array([np.inf, np.inf, np.inf, 4, np.inf, np.inf, np.inf]),
}


def written(folder, name="shop", **texts):
    """The path of the core, after writing each text under its suffix."""
    for suffix, text in ({"cor": CORE, "tim": TIME} | texts).items():
        (folder / f"{name}.{suffix}").write_text(text, encoding="utf-8", newline="")
    return folder / f"{name}.cor"


def with_integers(core):
    """`CORE` in which U is a whole number up to 9."""
    marked = core.replace("    U         COST", " M 'MARKER' 'INTORG'\n    U         COST")
    marked = marked.replace("    V         COST", " M 'MARKER' 'INTEND'\n    V         COST")
    return marked.replace("ENDATA", " UP BND U 9\nENDATA")


def _shop_in(scenario):
    shop = copy.deepcopy(_SHOP)
    for heading, value in scenario.items():
        name, _, part = heading.partition(":")
        if name in VARIABLES:
            for field in {"": ["cost"], "fixed": ["lower", "upper"]}.get(part, [part]):
                shop[field][VARIABLES.index(name)] = value
        elif part in VARIABLES:
            shop["matrix"][ROWS.index(name), VARIABLES.index(part)] = value
        elif part:  # one limit of the range
            shop["below" if part == "lower" else "above"][4] = 6 - value if part == "lower" else value - 6
        else:
            shop["rhs"][ROWS.index(name)] = value
    return shop


def shop_optimum(columns, weights=None, fixed=None, integer=False, sign=1):
    """The least expected cost of `CORE`, where `columns` has each heading's numbers. `fixed` is a first stage.

    With a `sign` of −1 it is the greatest. It is infinite if no decision is feasible.
    """
    count = len(columns[next(iter(columns))])
    weights = np.full(count, 1 / count) if weights is None else np.array(weights) / np.sum(weights)
    size = 2 + 5 * count
    costs, constraints = np.zeros(size), []
    for at, weight in enumerate(weights):
        shop = _shop_in({heading: numbers[at] for heading, numbers in columns.items()})
        own = np.eye(size)[[0, 1, *range(2 + 5 * at, 7 + 5 * at)]]
        costs += weight * shop["cost"] @ own
        limits = shop["rhs"] - shop["below"], shop["rhs"] + shop["above"]
        constraints += [
            LinearConstraint(shop["matrix"] @ own, *limits),
            LinearConstraint(own, shop["lower"], shop["upper"]),
        ]
    if fixed is not None:
        constraints.append(LinearConstraint(np.eye(2, size), fixed, fixed))
    whole = integer & (np.arange(size) % 5 == 2)
    found = milp(
        sign * costs,
        constraints=constraints,
        integrality=whole,
        bounds=Bounds(-np.inf, np.inf),
        options={"mip_rel_gap": 0},
    )
    return sign * found.fun + 10 if found.success else sign * np.inf
