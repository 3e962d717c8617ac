"""Keeps the latest choices of weights, so that problems which differ only in `today` are fitted once."""

import hashlib
import pickle
import threading
from collections import OrderedDict
from collections.abc import Callable
from dataclasses import replace
from types import FunctionType, SimpleNamespace
from typing import Any

from pyfw_wdro.algorithms.options import Options
from pyfw_wdro.problem import Problem
from pyfw_wdro.validation.weight_choice import Tuning

_KEPT = 2  # each holds on to its scenarios
_PLAIN_DATA = (
    "pyfw_wdro",
    "builtins",
    "collections",
    "copyreg",
    "datetime",
    "numpy",
    "scipy",
    "pandas",
    "pickle",
    "networkx",
)
_latest: OrderedDict[bytes, Tuning] = OrderedDict()
_lock = threading.Lock()


def remembered(problem: Problem, options: Options, choose: Callable[[], Tuning]) -> Tuning:
    """An earlier choice for a problem with the same content, or else that of `choose`."""
    key = _digest(problem, options)
    with _lock:
        found = _latest.get(key) if key else None
    found = found or choose()
    if key and found.is_complete:
        with _lock:
            _latest[key] = found
            _latest.move_to_end(key)
            while len(_latest) > _KEPT:
                _latest.popitem(last=False)
    return found


def _digest(problem: Problem, options: Options) -> bytes | None:
    """Of all that a choice depends on. None if that cannot be told, or if there are no features to fit."""
    weighting = problem.weighting
    if weighting is None or not weighting.features or not problem.data.local:
        return None
    digest = hashlib.blake2b()
    pickler = _ByContent(SimpleNamespace(write=digest.update), pickle.HIGHEST_PROTOCOL)
    pickler.family = weighting.family.int
    pickler.fast = True  # equal values then give equal bytes, whether or not they are one object
    rules = replace(weighting, today=(), setting=None, family=None)  # type: ignore[arg-type]
    described = problem.loss, problem.feasible, problem.constraints, problem.ambiguity, problem.columns
    try:
        pickler.dump(
            (described, problem.data.source, problem.row_weights, problem.rows_in_time, rules, options)
        )
    except (pickle.PicklingError, TypeError, AttributeError, ValueError, RecursionError):
        return None
    return digest.digest()


class _ByContent(pickle.Pickler):
    """A user's function may behave differently tomorrow. So it counts as the same only within one problem's family."""

    family: int

    def persistent_id(self, value: Any) -> str | None:
        is_code = isinstance(value, type | FunctionType)
        module = (value if is_code else type(value)).__module__ or ""
        is_local = is_code and "<" in value.__qualname__
        return (
            None if module.partition(".")[0] in _PLAIN_DATA and not is_local else f"{self.family} {id(value)}"
        )
