"""One run of FrankWolfe.jl. NumPy owns every buffer and Julia wraps each once, so calls carry no arguments."""

import ctypes
from collections.abc import Callable

import numpy as np

from pyfw_wdro.bridge.calls import Handle, call
from pyfw_wdro.bridge.lmos import JuliaSet
from pyfw_wdro.linear.formulation import Formulation
from pyfw_wdro.result import ActiveSet
from pyfw_wdro.sets.base import FeasibleSet
from pyfw_wdro.sets.protocols import CartesianProduct, HasFaces, factors_of

# Places in `Session.scalars`, and the order of the buffers, as in julia/src/host.jl.
VALUE, GAP, STEP, LIMIT, GUESS = range(5)

Callback = Callable[[], None]


def name_if_faceless(feasible: JuliaSet) -> str | None:
    """The name of the set's LMO if Julia knows no in-face LMO and maximal step for it, and else None."""
    address = call("name_if_faceless", feasible.handle.number, feasible.dimension)
    return ctypes.string_at(address).decode() if address else None


class Session:
    """The buffers and the state in Julia of one run over `feasible`, from the active set `start`."""

    def __init__(self, feasible: FeasibleSet, start: ActiveSet) -> None:
        self._feasible, self._start = feasible, start
        self.lmo_is_in_julia = isinstance(feasible, JuliaSet)
        self._buffers = np.zeros((6, feasible.dimension))
        self.x, self.point, self.gradient, self.direction, self.vertex, self.lmo_direction = self._buffers
        self.x[:] = start.point.reshape(-1)
        self._scalars = np.zeros(5)
        self.scalars: memoryview[float] = self._scalars.data  # type: ignore[assignment]
        self._handle = Handle(
            call("hold_session", self._buffers.ctypes.data, self._scalars.ctypes.data, len(self.x))
        )
        self._exchange("import_atoms", start)

    def descend(
        self,
        method: str,
        rule: tuple[object, ...],
        momentum: tuple[float, ...],
        scale: float,
        evaluate: Callback,
        search: Callback,
        observe: Callback,
    ) -> None:
        """Run until a callback raises; its exception comes out here."""
        feasible, number = self._feasible, self._handle.number
        parts = [(feasible, slice(0, feasible.dimension))]
        if isinstance(feasible, CartesianProduct):
            parts = list(zip(feasible.parts, feasible.spans, strict=True))
        # Julia holds no reference to these callbacks, so this list keeps them alive.
        callbacks = [self._lmo_callback(part, span) for part, span in parts]
        for (part, _), call_lmo in zip(parts, callbacks, strict=True):
            if isinstance(part, JuliaSet):
                call("add_julia_block", number, part.dimension, part.handle.number)
            else:
                call("add_host_block", number, part.dimension, call_lmo)
        call("set_rule", number, *rule)
        call("set_momentum", number, *momentum)
        call("descend", number, method, float(scale), evaluate, search, observe)

    def send_faces(self) -> None:
        """Tell Julia the faces of each part of the set, before `descend`. Each part must have them."""
        for part in factors_of(self._feasible):
            if isinstance(part, JuliaSet):
                call("add_julia_faces", self._handle.number, part.handle.number, part.dimension)
            else:
                assert isinstance(part, HasFaces)
                self._send_polytope(part.formulation())

    def active_set(self) -> ActiveSet:
        count = call("mark_columns", self._handle.number)
        columns = np.flatnonzero(self.lmo_direction)
        return self._exchange(
            "export_atoms", ActiveSet(np.zeros(count), columns, np.zeros((count, len(columns))), self.x.shape)
        )

    def _exchange(self, function: str, atoms: ActiveSet) -> ActiveSet:
        weights, entries = (np.ascontiguousarray(array, float) for array in (atoms.weights, atoms.entries))
        columns = np.ascontiguousarray(atoms.columns, np.int64)
        addresses = (array.ctypes.data for array in (weights, columns, entries))
        call(function, self._handle.number, *addresses, *entries.shape)
        return atoms

    def _send_polytope(self, hull: Formulation) -> None:
        """Julia takes rows `Ax ≤ b`. Equations hold at every vertex, so it needs none of them."""
        rows = hull.matrix.subset(np.flatnonzero(hull.matrix.lower < hull.matrix.upper))
        limits = np.append(rows.upper, -rows.lower)
        arrays = [
            *(np.ascontiguousarray(each, float) for each in (hull.lower, hull.upper)),
            np.minimum(limits, np.finfo(float).max),
            np.append(rows.row, rows.row + len(rows.upper)).astype(np.int64),
            np.tile(rows.column, 2).astype(np.int64),
            np.append(rows.value, -rows.value),
        ]
        sizes = len(hull.lower), len(limits), 2 * len(rows.value)
        call("add_host_faces", self._handle.number, *(array.ctypes.data for array in arrays), *sizes)

    def _lmo_callback(self, part: FeasibleSet, span: slice) -> Callback:
        direction, answer, vertex = self.lmo_direction[span], self.vertex[span], part.vertex

        def call_lmo() -> None:
            answer[:] = vertex(direction)

        return call_lmo
