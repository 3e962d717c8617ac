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
from pyfw_wdro.sets.protocols import CartesianProduct, MayBeHeuristic, Restriction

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
    "MultiCacheLMO",
    "SingleLastCachedLMO",
    "SubspaceLMO",
    "TrackingLMO",
    "VectorCacheLMO",
)
#: The names of FrankWolfe.jl's own LMOs that `lmo` takes, in alphabetical order.
BUILT_IN = tuple(sorted(_VECTOR + _MATRIX + _WRAPPING))


class JuliaSet(FeasibleSet):
    """What a set declares if its LMO lives in Julia. That LMO is built at first use, and again after unpickling."""

    @abstractmethod
    def _build(self) -> Handle: ...

    @cached_property
    def handle(self) -> Handle:
        """The LMO in Julia, for the engine to call."""
        return self._build()

    def vertex(self, direction: Array) -> Array:
        direction, found = np.ascontiguousarray(direction), np.empty(self.dimension)
        call("minimize", self.handle.number, direction.ctypes.data, found.ctypes.data, len(found))
        return found


def has_julia_lmo(feasible: FeasibleSet) -> bool:
    """Whether the set is a Julia set, or holds one as a factor or under constraints."""
    if isinstance(feasible, CartesianProduct):
        return any(map(has_julia_lmo, feasible.parts))
    if isinstance(feasible, Restriction):
        return has_julia_lmo(feasible.base)
    return isinstance(feasible, JuliaSet)


class SpanningTrees(JuliaSet, trees.SpanningTrees):
    """`sets.SpanningTrees`, with Kruskal's algorithm run in Julia. The Julia engine calls it without leaving Julia.

    Parameters
    ----------
    graph
        A connected undirected networkx graph, or a list of edges, as for `sets.SpanningTrees`. A decision has a 0 or
        a 1 for each edge, in their order.

    Examples
    --------
    >>> triangle = fw.bridge.SpanningTrees([("a", "b"), ("b", "c"), ("a", "c")])
    >>> triangle.minimize([1.0, 3.0, 2.0])
    array([1., 0., 1.])
    """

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
    """A Julia LMO as a feasible set. Julia starts at the set's first use.

    Parameters
    ----------
    source
        A name in `BUILT_IN`, a name that `file` defines, or a Julia object: an LMO, a function from a direction
        to a vertex, or the result of `include` for a file whose last expression is one of those.
    arguments
        The arguments of the named constructor: numbers, text, arrays, Julia objects or other Julia sets.
    dimension
        The length of a decision, or its shape if it is a matrix.
    p
        The order of `LpNormBallLMO`, from 1 to `numpy.inf`. No other LMO takes it.
    file
        The `.jl` file that defines `source`.
    convex
        True if mixtures of solutions are solutions, which is the default for the built-in sets. Otherwise a decision
        is one of the LMO's own answers.
    binary
        True if the solutions are 0/1 vectors. With an exact LMO, that allows branch and bound.
    exact
        False if the LMO is a heuristic. Its decisions then come without a bound.

    Returns
    -------
    FeasibleSet
        A set for `Problem` or `minimize`, under either engine.

    Examples
    --------
    >>> sparse = fw.bridge.lmo("KSparseLMO", 2, 1.0, dimension=4)
    >>> sparse.minimize([3.0, -1.0, -4.0, 2.0])
    array([-1.,  0.,  1.,  0.])
    """
    shape, checked = as_shape(dimension), [_checked(given) for given in arguments]
    if not isinstance(source, str):
        if not is_julia(source) or arguments or file:
            raise InputError("Pass a name with its arguments, or a Julia object alone.")
    elif file is None:
        _check_built_in(source, checked, shape)
        convex = True if convex is None else convex
    if (isinstance(source, str) and source == "LpNormBallLMO") != (p is not None and p >= 1):
        raise InputError("LpNormBallLMO, and no other LMO, takes its order as p=, from 1 to numpy.inf.")
    path = existing_file(file) if file else ""
    feasible = _NamedSet(source, checked, shape, p or 0, path)
    feasible.convex = False if binary else convex
    feasible.binary, feasible.exact = binary, bool(exact)
    return feasible


def _check_built_in(name: str, arguments: list[Any], shape: tuple[int, ...]) -> None:
    if name == "ProductLMO":
        raise InputError("Join sets with sets.Product(a, b), which takes Julia and Python parts.")
    if name == "MathOptLMO":
        raise InputError(
            "MathOptLMO needs a solver in Julia, and none is installed with the bridge. Describe the set with "
            "sets.Polytope, which HiGHS solves."
        )
    check_choice("FrankWolfe.jl LMO", name, BUILT_IN)
    if name in _MATRIX and (len(shape) != 2 or ("Nuclear" not in name and shape[0] != shape[1])):
        raise InputError(f"{name} is a set of matrices; pass dimension=(rows, columns) to fit it.")
    if name in _VECTOR:
        sizes = [given.shape[-len(shape) :] for given in arguments if isinstance(given, np.ndarray)]
        if not sizes and len(shape) != 1:
            raise InputError(f"{name} is a set of vectors; pass a single number as dimension.")
        if any(size != shape for size in sizes):
            raise InputError(f"The arrays given to {name} must end in the shape {shape}.")


class _NamedSet(JuliaSet, MayBeHeuristic):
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
