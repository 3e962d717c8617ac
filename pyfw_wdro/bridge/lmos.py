"""Julia LMOs as ordinary sets."""

import os
from abc import abstractmethod
from collections.abc import Sequence
from functools import cached_property
from numbers import Integral, Real
from typing import Any

import numpy as np

from pyfw_wdro.arrays import Array, as_numbers
from pyfw_wdro.bridge.calls import Handle, call, existing_file, hold, is_julia
from pyfw_wdro.errors import InputError, check_choice
from pyfw_wdro.sets import audit, trees
from pyfw_wdro.sets.base import FeasibleSet, as_shape
from pyfw_wdro.sets.callback import UserSet

_MATRIX = (
    "BirkhoffPolytopeLMO",
    "FantopeLMO",
    "NuclearNormBallLMO",
    "SpectraplexLMO",
    "UnitSpectrahedronLMO",
)
_VECTOR = (
    "BoxLMO",
    "ConvexHullLMO",
    "DiamondLMO",
    "EllipsoidLMO",
    "HyperSimplexLMO",
    "KNormBallLMO",
    "KSparseLMO",
    "LpNormBallLMO",
    "OrderWeightNormBallLMO",
    "ProbabilitySimplexLMO",
    "UnitHyperSimplexLMO",
    "UnitSimplexLMO",
    "ZeroOneHypercubeLMO",
)
_WRAPPING = (
    "MathOptLMO",
    "MultiCacheLMO",
    "SingleLastCachedLMO",
    "SubspaceLMO",
    "TrackingLMO",
    "VectorCacheLMO",
)
BUILT_IN = tuple(sorted(_VECTOR + _MATRIX + _WRAPPING))


class JuliaSet(FeasibleSet):
    """A set whose LMO lives in Julia. It is built at first use, and again after unpickling."""

    @abstractmethod
    def _build(self) -> Handle: ...

    @cached_property
    def handle(self) -> Handle:
        return self._build()

    def vertex(self, direction: Array) -> Array:
        direction, found = np.ascontiguousarray(direction), np.empty(self.dimension)
        call("minimize", self.handle.number, direction.ctypes.data, found.ctypes.data, len(found))
        return found


class SpanningTrees(JuliaSet, trees.SpanningTrees):
    """`sets.SpanningTrees`, with Kruskal's algorithm run in Julia."""

    def _build(self) -> Handle:
        ends = self.tails.ctypes.data, self.heads.ctypes.data
        return Handle(call("hold_tree", len(self.nodes), *ends, self.dimension))


def lmo(
    source: Any,
    *arguments: Any,
    dimension: int | Sequence[int],
    p: float | None = None,
    file: str | os.PathLike[str] | None = None,
    convex: bool | None = None,
    binary: bool = False,
    exact: bool = True,
) -> FeasibleSet:
    """A Julia LMO as a set: `lmo("KSparseLMO", 3, 1.0, dimension=10)`.

    `source` is a name in `BUILT_IN`, a name defined in `file`, or a Julia object (an LMO, or a function
    from a direction to a vertex). `arguments` go to the named constructor. `dimension` is a length or a
    matrix shape, and `p` is the order of `LpNormBallLMO`. Built-in sets are convex; pass `convex=False`
    to get one of their vertices as the decision, or `binary=True` if those are 0/1, to allow branch and bound.
    `exact=False` declares a heuristic, which earns no bound.
    """
    shape, checked = as_shape(dimension), [_checked(given) for given in arguments]
    if not isinstance(source, str):
        if not is_julia(source) or arguments or file:
            raise InputError("Pass a name with its arguments, or a Julia object alone.")
    elif file is None:
        if source == "ProductLMO":
            raise InputError("Join sets with sets.Product(a, b), which takes Julia and Python parts.")
        check_choice("FrankWolfe.jl LMO", source, BUILT_IN)
        if source in _MATRIX and (len(shape) != 2 or ("Nuclear" not in source and shape[0] != shape[1])):
            raise InputError(f"{source} is a set of matrices; pass dimension=(rows, columns) to fit it.")
        if source in _VECTOR:
            sizes = [given.shape[-len(shape) :] for given in checked if isinstance(given, np.ndarray)]
            if not sizes and len(shape) != 1:
                raise InputError(f"{source} is a set of vectors; pass a single number as dimension.")
            if any(size != shape for size in sizes):
                raise InputError(f"The arrays given to {source} must end in the shape {shape}.")
        convex = True if convex is None else convex
    if (isinstance(source, str) and source == "LpNormBallLMO") != (p is not None and p >= 1):
        raise InputError("LpNormBallLMO, and no other LMO, takes its order as p=, from 1 to numpy.inf.")
    path = existing_file(file) if file else ""
    feasible = _NamedSet(source, checked, shape, p or 0, path)
    feasible.convex, feasible.binary, feasible.exact = False if binary else convex, binary, bool(exact)
    return feasible


class _NamedSet(JuliaSet, UserSet):
    def __init__(
        self,
        source: Any,
        arguments: list[Any],
        shape: tuple[int, ...],
        p: float,
        file: str,
    ) -> None:
        self._source, self._arguments, self._p, self._file = source, arguments, float(p), file
        self.shape = shape

    def vertex(self, direction: Array) -> Array:
        answer = super().vertex(direction)
        if self._file or not isinstance(self._source, str):  # FrankWolfe.jl's own LMOs need no audit
            audit.record(self, direction, answer)
        return answer

    def _build(self) -> Handle:
        if isinstance(self._source, str):
            held = [_hold(given) for given in self._arguments]
            inner = Handle(
                call("hold_named", self._source, self._file, self._p, *(one.number for one in held))
            )
        else:
            inner = hold(self._source)
        return Handle(call("hold_shaped", inner.number, *self.shape))


def _checked(given: Any) -> Any:
    if is_julia(given) or isinstance(given, JuliaSet | str | bool):
        return given
    if isinstance(given, Real):
        return int(given) if isinstance(given, Integral) else float(given)
    array = as_numbers("An argument of a Julia LMO", given)
    return np.array(array, dtype=np.int64 if array.dtype.kind in "iu" else float, order="C")


def _hold(given: Any) -> Handle:
    if isinstance(given, JuliaSet):
        return given.handle
    if isinstance(given, np.ndarray):
        return Handle(call("hold_array", given.ctypes.data, given.dtype.kind == "i", *given.shape))
    return hold(given)
