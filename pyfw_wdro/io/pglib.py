"""Unit commitment cases in the JSON layout of pglib-uc (IEEE PES Task Force on Benchmarks)."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from pyfw_wdro.arrays import as_vector
from pyfw_wdro.errors import InputError
from pyfw_wdro.files import File
from pyfw_wdro.io.text import read_text
from pyfw_wdro.losses import Dispatch, Generator
from pyfw_wdro.models.power import PowerSystem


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
        case = json.loads(read_text(Path(file)), object_pairs_hook=_entries)
        shape = (int(case["time_periods"]),)
        renewables = case.get("renewable_generators") or {}
        least, most = (
            sum(
                (as_vector(f"{key} of {name!r}", each[key], shape) for name, each in renewables.items()),
                np.zeros(shape),
            )
            for key in ("power_output_minimum", "power_output_maximum")
        )
        return PowerSystem(
            generators=[_generator(name, each) for name, each in case["thermal_generators"].items()],
            demand=as_vector("demand", case["demand"], shape),
            reserve=as_vector("reserves", case["reserves"], shape),
            renewable_least=least,
            renewable_most=most,
            shortfall_price=shortfall_price,
        )
    except json.JSONDecodeError as error:
        raise InputError(f"{file} is not valid JSON. {error}.") from None
    except KeyError as error:
        raise InputError(f"{file} lacks the entry {error}. Is it a pglib-uc case?") from None
    except (ValueError, TypeError, AttributeError) as error:
        raise InputError(str(error) if str(file) in str(error) else f"{file}: {error}") from None


def _entries(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found = dict(pairs)
    if len(found) < len(pairs):
        names = [name for name, _ in pairs]
        raise InputError(f"{next(name for name in names if names.count(name) > 1)!r} is given twice.")
    return found


def _generator(name: str, given: dict[str, Any]) -> Generator:
    def number(key: str, entry: dict[str, Any] = given) -> float:
        return float(as_vector(f"{key} of generator {name!r}", [entry[key]], (1,))[0])

    def periods(key: str, entry: dict[str, Any] = given) -> int:
        if number(key, entry) % 1:
            raise InputError(f"{key} of generator {name!r} must be a whole number.")
        return int(number(key, entry))

    curve = sorted((number("mw", point), number("cost", point)) for point in given["piecewise_production"])
    ends = number("power_output_minimum"), number("power_output_maximum")
    if not curve or not np.allclose([curve[0][0], curve[-1][0]], ends, rtol=1e-6):
        raise InputError(
            f"piecewise_production of generator {name!r} must run from its least output to its greatest."
        )
    was_on = bool(periods("unit_on_t0"))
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
        must_run=bool(periods("must_run")),
        initial_output=number("power_output_t0") if was_on else None,
        initial_periods=periods("time_up_t0" if was_on else "time_down_t0"),
    )
