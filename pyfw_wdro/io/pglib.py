"""Unit commitment cases in the JSON layout of pglib-uc (IEEE PES Task Force on Benchmarks)."""

import json
from collections import Counter
from difflib import get_close_matches
from pathlib import Path
from typing import Any

import numpy as np

from pyfw_wdro.arrays import Array, Shape, as_vector
from pyfw_wdro.errors import InputError
from pyfw_wdro.files import File
from pyfw_wdro.io.instances import brief_errors, text_to_parse
from pyfw_wdro.losses import Dispatch, Generator
from pyfw_wdro.models.power import PowerSystem

_MOST_PERIODS = 10**9
_LARGEST = 1e100  # so that products and sums of the numbers stay finite


@brief_errors()
def read_pglib(file: File, *, shortfall_price: float = Dispatch.shortfall_price) -> PowerSystem:
    """Read a unit commitment case in the JSON format of pglib-uc.

    Parameters
    ----------
    file
        The `.json` file.
    shortfall_price
        The cost of one MW of unmet demand for one period. The files allow no shortfall and so give no price, but
        uncertain demand needs one.

    Returns
    -------
    models.PowerSystem
        The thermal generators, and the demand, reserve and renewable output in MW, each of shape (periods,).

    Examples
    --------
    >>> import json, pathlib
    >>> unit = dict(
    ...     power_output_minimum=10, power_output_maximum=50, must_run=0, startup=[dict(lag=1, cost=80)],
    ...     piecewise_production=[dict(mw=10, cost=200), dict(mw=50, cost=900)],
    ...     ramp_up_limit=50, ramp_down_limit=50, ramp_startup_limit=50, ramp_shutdown_limit=50,
    ...     time_up_minimum=1, time_down_minimum=1, unit_on_t0=0, time_down_t0=4,
    ... )
    >>> case = dict(time_periods=2, demand=[20, 40], reserves=[0, 0], thermal_generators={"gas": unit})
    >>> _ = pathlib.Path("case.json").write_text(json.dumps(case))
    >>> system = fw.read_pglib("case.json")
    >>> system.generators[0].name, system.demand
    ('gas', array([20., 40.]))
    """
    try:
        case = json.loads(text_to_parse(Path(file)), object_pairs_hook=_entries)
        demand = _numbers("demand", case["demand"], (_count("time_periods", case["time_periods"], 1),))
        shape, renewables = demand.shape, _renewables(case)
        least, most = (
            sum(
                (_numbers(f"{key} of {name!r}", each[key], shape) for name, each in renewables.items()),
                np.zeros(shape),
            )
            for key in ("power_output_minimum", "power_output_maximum")
        )
        return PowerSystem(
            generators=[_generator(name, each) for name, each in case["thermal_generators"].items()],
            demand=demand,
            reserve=_numbers("reserves", case["reserves"], shape),
            renewable_least=least,
            renewable_most=most,
            shortfall_price=shortfall_price,
        )
    except json.JSONDecodeError as error:
        raise InputError(f"{file} is not valid JSON. {error}.") from None
    except RecursionError:
        raise InputError(f"{file} is nested too deeply for a pglib-uc case.") from None
    except KeyError as error:
        raise InputError(f"{file} lacks the entry {error}. Is it a pglib-uc case?") from None
    except (ValueError, TypeError, AttributeError, ArithmeticError) as error:
        raise InputError(str(error) if str(file) in str(error) else f"{file}: {error}") from None


def _entries(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found = dict(pairs)
    if len(found) < len(pairs):
        name = Counter(name for name, _ in pairs).most_common(1)[0][0]
        raise InputError(f"{name!r} is given twice.")
    return found


def _renewables(case: dict[str, Any]) -> Any:
    """They may be left out, so a misspelt key would lose them."""
    key = "renewable_generators"
    if key not in case and (alike := get_close_matches(key, case, n=1, cutoff=0.8)):
        raise InputError(f"The entry {alike[0]!r} is unknown. Did you mean {key!r}?")
    return case.get(key) or {}


def _numbers(what: str, given: Any, shape: Shape) -> Array:
    if given is None or (isinstance(given, list) and None in given):
        raise InputError(f"{what} holds null where a number must be.")
    numbers = as_vector(what, given, shape)
    if (huge := np.abs(numbers) >= _LARGEST).any():
        raise InputError(f"{what} holds {numbers[huge][0]:g}; every number must be below {_LARGEST:g}.")
    return numbers


def _count(what: str, given: Any, least: int = 0, most: int = _MOST_PERIODS) -> int:
    number = _numbers(what, [given], (1,))[0]
    if number % 1 or not least <= number <= most:
        raise InputError(f"{what} must be a whole number from {least} to {most:,}, not {number:g}.")
    return int(number)


def _generator(name: str, given: dict[str, Any]) -> Generator:
    def number(key: str, entry: dict[str, Any] = given) -> float:
        return float(_numbers(f"{key} of generator {name!r}", [entry[key]], (1,))[0])

    def periods(key: str, entry: dict[str, Any] = given) -> int:
        return _count(f"{key} of generator {name!r}", entry[key])

    def switch(key: str) -> bool:
        return bool(_count(f"{key} of generator {name!r}", given[key], most=1))

    curve = sorted((number("mw", point), number("cost", point)) for point in given["piecewise_production"])
    ends = number("power_output_minimum"), number("power_output_maximum")
    if not curve or not np.allclose([curve[0][0], curve[-1][0]], ends, rtol=1e-6):
        raise InputError(
            f"piecewise_production of generator {name!r} must run from its least output to its greatest."
        )
    was_on = switch("unit_on_t0")
    return Generator(
        name=name,
        curve=curve,
        startup=sorted((periods("lag", kind), number("cost", kind)) for kind in given["startup"]),
        min_up=max(1, periods("time_up_minimum")),
        min_down=max(1, periods("time_down_minimum")),
        ramp_up=number("ramp_up_limit"),
        ramp_down=number("ramp_down_limit"),
        startup_limit=number("ramp_startup_limit"),
        shutdown_limit=number("ramp_shutdown_limit"),
        must_run=switch("must_run"),
        initial_output=number("power_output_t0") if was_on else None,
        initial_periods=periods("time_up_t0" if was_on else "time_down_t0"),
    )
