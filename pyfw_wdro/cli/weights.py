"""The options that weight the rows by their age or by their features."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from pyfw_wdro.cli.options import Files, RobustnessOptions, option_in
from pyfw_wdro.errors import InputError
from pyfw_wdro.problem import Problem
from pyfw_wdro.scenarios.table import listed
from pyfw_wdro.scenarios.tabular.layout import Layout
from pyfw_wdro.spelling import Names
from pyfw_wdro.weights import Recent, Similar

_weights = option_in("Weights")


@dataclass(frozen=True)
class WeightOptions:
    half_life: Annotated[
        str | None, _weights(metavar="ROWS", help="Later rows count more. A number of rows, or auto.")
    ] = None
    features: Annotated[
        Path | None,
        _weights(metavar="FILE", help="Rows count by how like today their features are. One row a scenario."),
    ] = None
    calendar: Annotated[
        bool,
        _weights("--calendar", help="The same, by the weekday, time of day and season of the rows' dates."),
    ] = False
    today: Annotated[
        list[str] | None,
        _weights(metavar="DATE | NAME=VALUE", help="Today's date, or its value for each feature."),
    ] = None

    def __post_init__(self) -> None:
        if self.features and self.calendar:
            raise InputError(
                "Pass --features or --calendar. A column of dates in the features brings the calendar."
            )
        if self.today and not (self.features or self.calendar):
            raise InputError("--today needs --features FILE or --calendar.")

    def applied_to(self, problem: Problem, ball: RobustnessOptions, files: Files) -> Problem:
        horizon = ball.horizon or 1
        rules: list[Recent | Similar] = []
        if self.half_life is not None:
            rules.append(Recent(self._half_life(self.half_life), horizon))
        if self.calendar:
            rules.append(Similar("dates", self.today, horizon=horizon))
        if self.features:
            from pyfw_wdro.io.features import read_feature_file

            frame = read_feature_file(self.features, Layout(decimal=files.decimal))
            rules.append(Similar(frame, self._today_in(frame), horizon=horizon))
        if not rules and ball.horizon and not problem.radius_rule:
            raise InputError("--horizon is for choosing the radius or the weights, and both are given.")
        return problem.weighted(rules) if rules else problem

    def _today_in(self, frame: Any) -> Any:
        """Today's values from NAME=VALUE pairs, or else the row of `frame` that has today's date."""
        from pyfw_wdro.weights.reading import row_dated

        if not self.today:
            return None
        if len(self.today) == 1 and "=" not in self.today[0]:
            return self.today[0] if frame.shape[1] == 1 else row_dated(frame, self.today[0])
        names, values = Names(list(frame.columns)), {}
        for name, _, value in (each.partition("=") for each in self.today):
            if (place := names.place(name.strip(), "--today")) is None:
                raise InputError(f"--today takes NAME=VALUE for {listed(list(frame.columns))}; got {name!r}.")
            values[frame.columns[place]] = value
        return values

    @staticmethod
    def _half_life(text: str) -> float | str:
        try:
            return "auto" if text.lower() == "auto" else float(text)
        except ValueError:
            raise InputError(f"--half-life must be a number of rows, or auto; not {text!r}.") from None
