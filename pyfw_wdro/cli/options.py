"""Options that the solving commands share, in groups."""

from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from typer import Option

from pyfw_wdro.ambiguity import Confidence, CrossValidation, Wasserstein
from pyfw_wdro.ambiguity.radius import Radius
from pyfw_wdro.ambiguity.wasserstein.estimation import FEWEST_SCENARIOS
from pyfw_wdro.arrays import Array, check_number
from pyfw_wdro.errors import InputError
from pyfw_wdro.io.export import check_suffix
from pyfw_wdro.losses import Linear, Loss, MeanCVaR
from pyfw_wdro.scenarios.table import Table
from pyfw_wdro.scenarios.tabular.layout import Layout


def option_in(panel: str) -> Callable[..., Any]:
    """Typer's `Option`, for one panel of `--help`."""
    return lambda *names, **settings: Option(*names, rich_help_panel=panel, **settings)


_LINEAR = Linear()

_ball = option_in("Robustness")
_search = option_in("Search")
_file = option_in("Reading files")
_output = option_in("Output")

EngineOption = Annotated[
    str, _search(help="julia, embedded, or auto (Julia only where the method calls for it).")
]
Seed = Annotated[int, _search(min=0, help="Fixes every random choice.")]
TimeLimit = Annotated[float | None, _search(help="Seconds; the best decision so far is returned.")]
Json = Annotated[bool, _output("--json", help="Print one JSON object.")]
Noise = Annotated[
    float | None,
    _ball(
        help="Describe the uncertainty yourself: each cost's standard deviation over its size, such as 0.1."
    ),
]
Maximize = Annotated[bool, Option("--maximize", help="The numbers are gains, and not costs.")]
ScenarioFile = Annotated[Path | None, Option(metavar="FILE", help="One scenario a row.")]
Draws = Annotated[
    float | None,
    Option(
        "--noise", help="Draw scenarios instead: each number's standard deviation over its size, such as 0.1."
    ),
]
Count = Annotated[int, Option(min=5, max=100_000, help="How many scenarios --noise draws.")]


@dataclass(frozen=True)
class RobustnessOptions:
    radius: Annotated[
        str | None,
        _ball(
            metavar="NUMBER",
            help="How far the data may move, in standard deviations. 0 is ERM.",
            show_default="auto",
        ),
    ] = None
    metric: Annotated[
        str, _ball(help="mahalanobis, scaled, or identity (the radius is then in the data's units).")
    ] = "auto"
    confidence: Annotated[
        float | None,
        _ball(
            metavar="LEVEL",
            help="Take the radius at which the objective covers the future cost, such as 0.9.",
        ),
    ] = None
    tune_tail: Annotated[
        float | None,
        _ball(metavar="LEVEL", help="Choose the radius for the CVaR at this level, such as 0.9."),
    ] = None
    folds: Annotated[int | None, _ball(min=1, help="For choosing the radius.", show_default="3")] = None
    shuffle: Annotated[bool, _ball("--shuffle", help="The rows are not in time order.")] = False
    horizon: Annotated[
        int | None, _ball(min=1, metavar="ROWS", help="For how many rows the decision will stand.")
    ] = None

    def ambiguity(
        self, scenarios: Array | Table, noise: float | None = None, order: float = 2, norm: float = 2
    ) -> Wasserstein:
        """A single scenario is solved as it stands, unless the user describes the uncertainty."""
        metric = self.metric.lower()
        radius, count = self.chosen_radius(), len(scenarios)
        if count == 1 and radius == "auto" and not self.radius:
            radius = 0.0 if noise is None and metric == "auto" else 1.0
        if noise is not None:
            check_number("--noise", noise)
            if metric != "auto":
                raise InputError("--noise is a metric of its own; leave out --metric.")
            variances = (noise * np.asarray(scenarios).mean(axis=0)) ** 2
            return Wasserstein(radius, order=order, norm=norm, metric=variances)
        ball = Wasserstein(radius, order=order, norm=norm, metric=metric)
        if radius and metric != "identity" and count < FEWEST_SCENARIOS:
            raise InputError(
                f"{count} scenario(s) cannot show how the costs vary; that takes {FEWEST_SCENARIOS}. "
                "Say so with --noise 0.1 (10% of each cost), or pass --radius 0."
            )
        return ball

    @property
    def has_rule(self) -> bool:
        """Whether an option says how the data is to choose the radius."""
        return self.shuffle or (self.confidence, self.tune_tail, self.folds) != (None, None, None)

    def chosen_radius(self) -> Radius:
        """The number that was given, or the rule that chooses one."""
        tuned = self.tune_tail is not None or self.folds is not None
        if self.radius is not None and self.radius.lower() != "auto":
            if self.has_rule:
                raise InputError(
                    "--confidence, --tune-tail, --folds and --shuffle choose the radius; leave out --radius."
                )
            try:
                return float(self.radius)
            except ValueError:
                raise InputError(
                    f"--radius must be a number such as 0.5, or auto; not {self.radius!r}."
                ) from None
        if self.confidence is not None:
            if tuned:
                raise InputError("--confidence is a rule of its own; leave out --tune-tail and --folds.")
            return Confidence(self.confidence, shuffle=self.shuffle, horizon=self.horizon)
        if tuned or self.shuffle or self.horizon:
            return CrossValidation(
                folds=self.folds or CrossValidation.folds,
                tail=self.tune_tail,
                shuffle=self.shuffle,
                horizon=self.horizon,
            )
        return "auto"


@dataclass(frozen=True)
class Costs:
    """The options of the commands whose loss is linear."""

    noise: Noise = None
    order: Annotated[float, _ball(help="Of the Wasserstein distance: 1, 2 or inf.")] = 2
    norm: Annotated[float, _ball(help="Of a move: 1, 2 or inf.")] = 2
    cvar: Annotated[
        float | None,
        _ball("--cvar", metavar="LEVEL", help="Add the mean of the worst outcomes; 0.95 is the worst 5%."),
    ] = None
    cvar_weight: Annotated[
        float | None, _ball("--cvar-weight", help="How much they count beside the mean.", show_default="1")
    ] = None

    def loss(self, tail: bool = False, inner: Loss = _LINEAR) -> Loss:
        """`inner` under the risk measure. With `tail`, the CVaR counts even if no option asks for it."""
        if self.cvar is None and self.cvar_weight is None and not tail:
            return inner
        level = MeanCVaR.level if self.cvar is None else self.cvar
        return MeanCVaR(inner, level, 1.0 if self.cvar_weight is None else self.cvar_weight)

    def ambiguity(self, ball: RobustnessOptions, scenarios: Table) -> Wasserstein:
        order = {1.0: 1, 2.0: 2}.get(self.order, self.order)  # typer reads it as a float, because of inf
        return ball.ambiguity(scenarios, self.noise, order, self.norm)


@dataclass(frozen=True)
class SearchOptions:
    engine: EngineOption = "auto"
    seed: Seed = 0
    time_limit: TimeLimit = None
    tolerance: Annotated[float, _search(min=0, help="The relative gap to reach.")] = 1e-6
    prove: Annotated[
        bool | None,
        _search(
            "--prove/--no-prove",
            help="Search until the decision is proved best, or not at all. By default, for a moment.",
            show_default=False,
        ),
    ] = None
    restarts: Annotated[int, _search(min=1, help="Solve from this many starts, and keep the best.")] = 1
    workers: Annotated[
        int | None, _search(min=1, help="Processes for folds, radii and restarts.", show_default="1")
    ] = None


@dataclass(frozen=True)
class Files:
    header: Annotated[
        bool | None, _file("--header/--no-header", help="Whether a first row of numbers names the columns.")
    ] = None
    decimal: Annotated[
        str | None, _file(metavar="MARK", help="The decimal mark, . or , where a file leaves it open.")
    ] = None
    table: Annotated[
        int | None, _file(min=1, metavar="NUMBER", help="Which of several tables or sheets in one file.")
    ] = None
    separator: Annotated[
        str | None, _file(metavar="MARK", help="What stands between cells, such as ';' or tab.")
    ] = None
    date_format: Annotated[
        str | None, _file(metavar="FORMAT", help="Such as %d/%m/%Y, where the dates read two ways.")
    ] = None
    gaps: Annotated[
        str | None, _file(metavar="RULE", help="For missing numbers: drop-rows, drop-columns or fill.")
    ] = None
    ignore: Annotated[list[str] | None, _file(metavar="COLUMN", help="Leave this column out.")] = None
    keep: Annotated[
        list[str] | None,
        _file(metavar="COLUMN", help="Take this column as numbers, though it looks like a counter."),
    ] = None
    item: Annotated[
        list[str] | None,
        _file(metavar="COLUMN", help="In a long table, a column that names the asset or the edge."),
    ] = None
    value: Annotated[
        str | None, _file(metavar="COLUMN", help="In a long table, the column that holds the numbers.")
    ] = None
    weights: Annotated[
        str | None, _file(metavar="COLUMN", help="The column that holds the scenarios' probabilities.")
    ] = None

    def layout(self, test: Path | None) -> Layout:
        columns: dict[str, Any] = {
            "ignore": self.ignore or (),
            "keep": self.keep or (),
            "item": self.item or (),
        }
        return Layout(**asdict(self) | columns, test=test)


@dataclass(frozen=True)
class Output:
    test: Annotated[
        Path | None, _output(metavar="FILE", help="Score the decision on other data in the same form.")
    ] = None
    compare: Annotated[bool, _output("--compare", help="Set the decision against ERM's, with intervals.")] = (
        False
    )
    report: Annotated[Path | None, _output(metavar="FILE.html", help="Write one page with the evidence.")] = (
        None
    )
    export: Annotated[
        Path | None, _output(metavar="FILE", help="Write the decision: .csv, .xlsx or .parquet.")
    ] = None
    worst_case: Annotated[
        Path | None, _output(metavar="FILE", help="Write the worst case as weighted scenarios.")
    ] = None
    save: Annotated[
        Path | None, _output(metavar="FILE.json", help="Write the result, for pyfw_wdro.load.")
    ] = None
    as_json: Json = False

    def __post_init__(self) -> None:
        for path in filter(None, (self.export, self.worst_case)):
            check_suffix(path)
        check_page(self.report)
        if self.save and self.save.suffix.lower() != ".json":
            raise InputError(f"--save writes JSON, so its file must end in .json; got {self.save}.")


def check_page(report: Path | None) -> None:
    """Any other name may be that of an input, which the page would overwrite."""
    if report and report.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"--report writes a page, so its file must end in .html; got {report}.")


def check_one_source(scenarios: Path | None, noise: float | None) -> None:
    if scenarios and noise is not None:
        raise InputError("Pass --scenarios or --noise, not both.")
