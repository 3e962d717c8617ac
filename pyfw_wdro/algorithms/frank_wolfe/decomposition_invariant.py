"""Pairwise Frank-Wolfe without an active set, for polytopes whose faces are known."""

from dataclasses import dataclass

from pyfw_wdro.algorithms.descent import Iterate
from pyfw_wdro.algorithms.frank_wolfe.julia import JuliaLoop
from pyfw_wdro.algorithms.frank_wolfe.line_search import SecantSearch
from pyfw_wdro.algorithms.frank_wolfe.methods import FrankWolfe
from pyfw_wdro.algorithms.model import Model
from pyfw_wdro.algorithms.run import Run
from pyfw_wdro.algorithms.state import SolveState
from pyfw_wdro.bridge.lmos import JuliaSet
from pyfw_wdro.bridge.session import name_if_faceless
from pyfw_wdro.errors import UnsupportedError
from pyfw_wdro.result import ActiveSet, Status
from pyfw_wdro.sets.base import FeasibleSet
from pyfw_wdro.sets.protocols import HasFaces, factors_of


@dataclass(frozen=True, kw_only=True)
class DecompositionInvariantFrankWolfe(FrankWolfe):
    """The method of Garber and Meshi (2016). It steps away from the worst vertex on the face of the current point."""

    name: str = "decomposition_invariant"
    title: str = "decomposition-invariant Frank-Wolfe"
    engines: tuple[str, ...] = ("julia",)

    def unsupported(self, model: Model) -> str | None:
        if reason := super().unsupported(model):
            return reason
        for part in factors_of(model.feasible):
            if not isinstance(part, HasFaces | JuliaSet):
                return self._refusal(type(part).__name__)
        return None

    def run(self, model: Model, state: SolveState) -> Status:
        # Only Julia can tell what one of its LMOs offers, and planning must not start it.
        for part in factors_of(model.feasible):
            if isinstance(part, JuliaSet) and (name := name_if_faceless(part)):
                raise UnsupportedError(self._refusal(name))
        return super().run(model, state)

    def _refusal(self, lacking: str) -> str:
        return (
            f"method={self.name!r} needs an in-face LMO and a maximal step, which {lacking} lacks. "
            "Use method='blended_pairwise', which needs only the LMO."
        )

    def _iterate(self, run: Run, model: Model, feasible: FeasibleSet, start: ActiveSet | None) -> Iterate:
        assert start
        return _FaceLoop(run, feasible, start, self.name, self.step, SecantSearch(run, self.flatness))


class _FaceLoop(JuliaLoop):
    def descend(self) -> None:
        self._session.send_faces()
        super().descend()
