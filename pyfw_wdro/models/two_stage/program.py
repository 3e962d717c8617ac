"""A two-stage program, from which problems are made."""

import copy
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from pyfw_wdro.ambiguity import AmbiguitySet
from pyfw_wdro.arrays import Array, Indices, check_count
from pyfw_wdro.errors import InputError, UnsupportedError
from pyfw_wdro.linear.constraints import Constraint
from pyfw_wdro.losses import Loss, MeanCVaR
from pyfw_wdro.losses.negated import Negated
from pyfw_wdro.memory import check_memory
from pyfw_wdro.models.linear.chance_rows import ChanceRows
from pyfw_wdro.models.linear.decisions import values_in
from pyfw_wdro.models.linear.headings import Meaning
from pyfw_wdro.models.linear.statement import Statement
from pyfw_wdro.models.linear.tables import Reader, table_name
from pyfw_wdro.models.two_stage.distributions import Distribution, Observed, count_text
from pyfw_wdro.models.two_stage.split import Stages, split
from pyfw_wdro.models.two_stage.stated import StatedNumbers
from pyfw_wdro.models.two_stage.tables import HEADINGS, UNNAMED, observed
from pyfw_wdro.models.two_stage.value import StochasticValue, stochastic_value
from pyfw_wdro.models.weight_rules import taking_rules
from pyfw_wdro.problem import Problem
from pyfw_wdro.result import Result, Sense, counted
from pyfw_wdro.scenarios.shards import Shards
from pyfw_wdro.scenarios.table import Table
from pyfw_wdro.sets.formulated import Polyhedron


class TwoStage:
    r"""A two-stage linear or mixed-integer program, as `read_smps` and `LinearModel.two_stage` return it.

    The first stage is decided now, and the second once the scenario is known. A scenario holds the actual values of
    the D numbers that vary, which replace those of the model.

    Parameters
    ----------
    statement
        The model's names, rows and costs.
    first_stage
        Shape (n,): the places of the first-stage variables among the model's, in ascending order.
    read
        The function that reads its tables of scenarios.
    distribution
        Its own scenarios, if it has any.
    anchors
        By row, the right-hand side with which both limits of a range move.
    check_signs
        Whether to refuse a table's column that never has the sign of the number that it replaces.

    Attributes
    ----------
    name : str
    first_stage, second_stage : tuple of str
        The names of their variables. A decision has one number for each of `first_stage`, in this order.
    sense : str
        "min" or "max".
    has_integer_recourse : bool
        Whether some second-stage variable is integer. Such a program takes reweighting sets, and no Wasserstein ball.

    Examples
    --------
    >>> from pathlib import Path
    >>> _ = Path("buy.lp").write_text("Minimize\n 2 now + 5 later\nSubject To\n need: now + later >= 6\nEnd\n")
    >>> program = fw.read_model("buy.lp").two_stage("now", {"need": [4, 8], "later": [5, 6]})
    >>> program.first_stage, program.columns, program.scenario_count
    (('now',), ('need', 'later'), 2)
    >>> result = fw.solve(program.problem())
    >>> result.objective, program.solution(result)
    (16.0, {'now': 8.0})
    """

    def __init__(
        self,
        statement: Statement,
        first_stage: Indices,
        read: Reader,
        distribution: Distribution | None = None,
        *,
        anchors: Mapping[int, float] | None = None,
        check_signs: bool = True,
    ) -> None:
        self._stated, self._first, self._read = StatedNumbers(statement, anchors), first_stage, read
        self._own, self._check_signs = distribution, check_signs
        second = np.delete(np.arange(len(statement.variables)), first_stage)
        self.name = statement.name
        self.sense: Sense = statement.sense
        self.first_stage = tuple(statement.variables[place] for place in first_stage)
        self.second_stage = tuple(statement.variables[place] for place in second)
        self.has_integer_recourse = bool(statement.formulation.integer[second].any())
        # The latest split of the model. It depends only on which numbers vary, and most problems share those.
        self._latest: tuple[tuple[Meaning, ...], Stages] | None = None
        if distribution:
            self._stages(distribution.meanings)

    def __repr__(self) -> str:
        verb = "minimise" if self.sense == "min" else "maximise"
        sizes = f"{len(self.first_stage):,} first-stage and {len(self.second_stage):,} second-stage variables"
        if self._own is None:
            return f"<TwoStage {self.name!r}: {verb} over {sizes}; no scenarios>"
        count = "a continuum of" if self._own.count is None else count_text(self._own.count)
        numbers = counted(len(self.columns), "number")
        return f"<TwoStage {self.name!r}: {verb} over {sizes}; {count} scenario(s) of {numbers}>"

    @property
    def columns(self) -> tuple[str, ...]:
        """The heading of each of the D numbers in the program's own scenarios."""
        return self._own.names if self._own else ()

    @property
    def scenario_count(self) -> int | None:
        """How many scenarios the program has of its own, or None if their distribution is continuous."""
        return self._own.count if self._own else 0

    @taking_rules
    def problem(
        self,
        scenarios: Any = None,
        ambiguity: AmbiguitySet | None = None,
        *,
        weights: Any = None,
        cvar: float | None = None,
        cvar_weight: float = 1.0,
        constraints: Constraint | Sequence[Constraint] = (),
    ) -> Problem:
        r"""The problem of choosing the first stage. Its decision (n,) is labelled by the names in `first_stage`.

        Parameters
        ----------
        scenarios
            By default the program's own, with their probabilities; independent parts are combined into at most 100,000.
            Otherwise a `sample`, or a table with named columns as for `LinearModel.two_stage`, which has all of
            `columns`. An array or `Shards` of shape (N, D) without names is in the order of `columns`.
        ambiguity
            Such as `Wasserstein(0.5)` or `ChiSquared(0.1)`. Without one, the mean over the scenarios is optimised. Any
            `metric` or `support` that is an array follows the order of the table's columns.
        weights
            Shape (N,): the probabilities of the scenarios, up to scale; or the name of the column that holds them.
        cvar
            A level such as 0.95, which adds the mean of the worst 5% of the objective, as `losses.MeanCVaR` does.
        cvar_weight
            How much that counts beside the mean.
        constraints
            On the first stage, from `pyfw_wdro.constraints`.

        Returns
        -------
        Problem

        Examples
        --------
        >>> from pathlib import Path
        >>> _ = Path("buy.lp").write_text("Minimize\n 2 now + 5 later\nSubject To\n need: now + later >= 6\nEnd\n")
        >>> program = fw.read_model("buy.lp").two_stage("now")
        >>> fw.solve(program.problem({"need": [4, 8]}, weights=[0.75, 0.25])).chosen
        {'now': 4.0}
        """
        if isinstance(scenarios, AmbiguitySet):
            raise InputError("The scenarios come first. For the program's own, write problem(ambiguity=…).")
        if scenarios is None and isinstance(weights, str):
            raise InputError("weights names a column, so it needs the table of scenarios that has it.")
        constraints = [constraints] if isinstance(constraints, Constraint) else list(constraints or ())
        if any(isinstance(each, ChanceRows) for each in constraints):
            raise UnsupportedError(
                "A two-stage program takes no chance rows. Put their columns in its scenarios, and give each row a "
                "second-stage variable for its shortfall."
            )
        if scenarios is None:
            distribution, (table, own_weights) = self._distribution, self._distribution.listed
            weights = own_weights if weights is None else weights
        else:
            distribution = self._observed(scenarios, weights)
            table, weights = distribution.listed
        first, recourse = self._stages(distribution.meanings)
        loss: Loss = Negated(recourse) if self.sense == "max" else recourse
        if cvar is not None:
            loss = MeanCVaR(loss, cvar, cvar_weight)
        elif cvar_weight != 1:
            raise InputError("cvar_weight needs a level, such as cvar=0.95.")
        feasible = Polyhedron(first, self.first_stage)
        return Problem(loss, feasible, table, ambiguity, constraints, weights, self.sense)

    def sample(self, count: int, seed: int | None = 0) -> Table:
        r"""Independent draws from the program's own scenarios, which are equally likely.

        Parameters
        ----------
        count
            How many to draw.
        seed
            Fixes the draws. None does not. Take another seed for test data.

        Returns
        -------
        Table
            Under the names in `columns`. `problem` takes it, and `numpy.asarray` gives shape (count, D).

        Examples
        --------
        >>> from pathlib import Path
        >>> _ = Path("buy.lp").write_text("Minimize\n 2 now + 5 later\nSubject To\n need: now + later >= 6\nEnd\n")
        >>> np.asarray(fw.read_model("buy.lp").two_stage("now", {"need": [4, 8]}).sample(100)).shape
        (100, 1)
        """
        check_count("count", count)
        if seed is not None:
            check_count("seed", seed, least=0)
        check_memory("The sample", 2 * count * len(self._distribution.names), "Draw fewer scenarios.")
        return Table(self._distribution.sample(count, np.random.default_rng(seed)), self.columns)

    def with_scenarios(self, scenarios: Any, weights: Any = None) -> "TwoStage":
        """The same program with other scenarios of its own. Both arguments are as in `problem`."""
        other = copy.copy(self)
        other._own = self._observed(scenarios, weights)
        other._stages(other._own.meanings)
        return other

    def read(self, table: Any) -> Table | Shards:
        """A file or another table, under the names in `columns`. It can serve as the `test` of `compare`.

        A column that names no number of the model is refused, and so is one whose number does not vary in the program.
        """
        found = self._observed(table, None)
        if self._own and len(found.names) > len(self.columns):
            stray = next(name for name in found.names if name not in self.columns)
            raise InputError(
                f"{table_name(table, UNNAMED)}: column {stray!r} holds a number that does not vary in this program. "
                "Remove it."
            )
        return replace(found.table, weights=found.weights) if isinstance(found.table, Table) else found.table

    def solution(self, result: Result | ArrayLike) -> dict[str, float]:
        """The value of every first-stage variable, by its name. `Result.chosen` has only those that are not 0.

        Parameters
        ----------
        result
            Of a problem from this program, or a decision: an array (n,), or a Series or a dict by name.

        Returns
        -------
        dict
        """
        return dict(zip(self.first_stage, self._decision(result).tolist(), strict=True))

    def write_back(self, result: Result | ArrayLike) -> None:
        """Set your own first-stage variables of Pyomo, PuLP or cvxpy to a decision. The others keep their values.

        Where only some entries of a cvxpy variable are in the first stage, its other entries become NaN.

        Parameters
        ----------
        result
            Of a problem from this program, or a decision: an array (n,), or a Series or a dict by name.
        """
        statement = self._stated.statement
        if statement.assign is None:
            raise UnsupportedError(
                "A program from a file has no variables to write to. Use program.solution(result)."
            )
        values = np.full(len(statement.variables), np.nan)
        values[self._first] = self._decision(result)
        statement.assign(values)

    def value_of_stochastic_solution(
        self, problem: Problem, result: Result, **options: Any
    ) -> StochasticValue:
        """By how much a result is better than the decision that is best for the mean scenario.

        That decision is scored on the problem's own objective, with any CVaR, and at the result's radius.

        Parameters
        ----------
        problem
            From this program.
        result
            Its result.
        **options
            For the solve of the mean-value problem, as in `solve`. By default it runs to a proof.

        Returns
        -------
        StochasticValue
        """
        if not isinstance(problem, Problem) or not isinstance(result, Result):
            raise InputError("Pass the problem and then its result, as in (problem, fw.solve(problem)).")
        if problem.labels != self.first_stage:
            raise InputError(f"This problem has other variables than the first stage of {self.name!r}.")
        self._decision(result)
        return stochastic_value(problem, result, options)

    @property
    def _distribution(self) -> Distribution:
        if self._own is None:
            raise InputError(
                f"This program has no scenarios of its own. Pass a table to two_stage() or to problem(). {HEADINGS}"
            )
        return self._own

    def _observed(self, scenarios: Any, weights: Any) -> Observed:
        found = observed(scenarios, weights, self._read, self._stated.headings, self._own)
        if self._check_signs and isinstance(found.table, Table):
            self._stated.check_signs(found.meanings, found.table.values, table_name(scenarios, UNNAMED))
        return found

    def _stages(self, meanings: tuple[Meaning, ...]) -> Stages:
        latest = self._latest
        if latest is None or latest[0] != meanings:
            latest = self._latest = meanings, split(self._stated, self._first, meanings)
        return latest[1]

    def _decision(self, result: Result | ArrayLike) -> Array:
        return values_in(result, self.first_stage, f"the first stage of {self.name!r}")
