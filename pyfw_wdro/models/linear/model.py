"""A user's own linear model, from which robust problems are made and to which their answers return."""

from collections.abc import Hashable, Iterable, Sequence
from functools import cached_property
from typing import Any, NamedTuple

from numpy.typing import ArrayLike, NDArray

from pyfw_wdro.ambiguity import AmbiguitySet, Wasserstein
from pyfw_wdro.arrays import Array
from pyfw_wdro.errors import EmptySetError, InputError, UnsupportedError
from pyfw_wdro.files import File, replacing
from pyfw_wdro.linear.constraints import Constraint
from pyfw_wdro.losses import Loss, MeanCVaR
from pyfw_wdro.models.linear.chance_rows import ChanceRows
from pyfw_wdro.models.linear.decisions import values_in
from pyfw_wdro.models.linear.headings import Headings
from pyfw_wdro.models.linear.model_set import ModelSet
from pyfw_wdro.models.linear.plausibility import ComparedCosts, check_cost_signs
from pyfw_wdro.models.linear.stated_rows import StatedRows
from pyfw_wdro.models.linear.statement import Statement
from pyfw_wdro.models.linear.tables import Reader, beside_costs, chance_rows_in, costs_in, table_name
from pyfw_wdro.models.two_stage.first_stage import first_stage_columns
from pyfw_wdro.models.two_stage.program import TwoStage
from pyfw_wdro.models.weight_rules import taking_rules
from pyfw_wdro.problem import Problem
from pyfw_wdro.result import Result, Sense, counted, label_text
from pyfw_wdro.scenarios.given_weights import checked_weights
from pyfw_wdro.scenarios.mappings import own_name
from pyfw_wdro.scenarios.shards import Shards
from pyfw_wdro.scenarios.table import Table
from pyfw_wdro.weights.rules import Weights

_CALIBRATED = Wasserstein("auto")
_NAMES_SHOWN = 3
_TOO_STRICT = (
    "The chance rows may ask too much: their right_hand_sides show what they need. A larger alpha or a smaller radius "
    "asks less."
)


class Size(NamedTuple):
    variables: int
    integers: int  # among the variables, with the binary ones
    rows: int
    nonzeros: int


class LinearModel:
    r"""A linear or mixed-integer model of your own, as `read_model` returns it.

    Parameters
    ----------
    statement
        The model's names, rows and costs.
    read
        The function that reads its tables of scenarios.

    Attributes
    ----------
    name : str
    variables, rows : tuple of str
        Their names. A decision has one number for each of `variables`, in this order.
    sense : str
        "min" or "max".

    Examples
    --------
    >>> from pathlib import Path
    >>> _ = Path("buy.lp").write_text("Minimize\n cost: 2 coal + 3 gas\nSubject To\n heat: coal + gas >= 10\nEnd\n")
    >>> model = fw.read_model("buy.lp")
    >>> model.variables, model.rows, model.size
    (('coal', 'gas'), ('heat',), Size(variables=2, integers=0, rows=1, nonzeros=2))
    >>> result = fw.solve(model.problem({"coal": [1.0, 6.0]}))
    >>> result.objective, model.solution(result)
    (30.0, {'coal': 0.0, 'gas': 10.0})
    """

    def __init__(self, statement: Statement, read: Reader) -> None:
        self._statement, self._read = statement, read
        self.name, self.variables, self.rows = statement.name, statement.variables, statement.rows
        self.sense: Sense = statement.sense
        self._headings = Headings(self.variables, self.rows)

    def __repr__(self) -> str:
        size, verb = self.size, "minimise" if self.sense == "min" else "maximise"
        variables = (
            f"{counted(size.variables, 'variable')} ({size.integers:,} integer){_listed(self.variables)}"
        )
        rows = f"{counted(size.rows, 'row')}{_listed(self.rows)}"
        return f"<LinearModel {self.name!r}: {verb} over {variables}; {rows}>"

    @property
    def size(self) -> Size:
        """The numbers of `variables`, of `integers` among them, of `rows` and of `nonzeros` in the rows."""
        formulation = self._statement.formulation
        integers, nonzeros = int(formulation.integer.sum()), len(formulation.matrix.value)
        return Size(len(self.variables), integers, len(self.rows), nonzeros)

    @property
    def costs(self) -> dict[str, float]:
        """Each variable's coefficient in the objective, as the model states it."""
        return dict(zip(self.variables, self._statement.costs.tolist(), strict=True))

    def row(self, name: Hashable) -> str:
        r"""A row as it was read, with its variables on the left. Scenarios for its numbers refer to this form.

        Parameters
        ----------
        name
            The row's name.

        Returns
        -------
        str

        Examples
        --------
        >>> from pathlib import Path
        >>> _ = Path("buy.lp").write_text("Minimize\n cost: x + y\nSubject To\n demand: 2 x - y >= 5\nEnd\n")
        >>> fw.read_model("buy.lp").row("demand")
        '2 x - y >= 5'
        """
        return self._stated_rows.text(self._headings.row(name))

    @taking_rules
    def problem(
        self,
        costs: Any = None,
        ambiguity: AmbiguitySet | None = None,
        *,
        cvar: float | None = None,
        cvar_weight: float = 1.0,
        weights: Weights | None = None,
        constraints: Constraint | Sequence[Constraint] = (),
        check_signs: bool = True,
    ) -> Problem:
        r"""The model with uncertain costs. Its decision (variables,) is labelled by their names.

        Parameters
        ----------
        costs
            One row a scenario, with a named column for each variable whose coefficient in the objective is uncertain.
            The other variables keep the model's. It is the path of a CSV, `.xlsx` or Parquet file, a pandas or Dask
            frame, a table from `read_table`, `Shards`, or a mapping from names or your own variables to columns. An
            array (N, variables) needs no names. Without `costs`, the problem is the model as stated.
        ambiguity
            Such as `Wasserstein("auto")`. Without one, the mean over the scenarios is optimised. Any `metric` or
            `support` that is an array follows the columns of `costs` that name variables. One with labels is matched
            to those variables by name.
        cvar
            A level such as 0.95, which adds the mean of the worst 5% of the objective, as `losses.MeanCVaR` does.
        cvar_weight
            How much that counts beside the mean.
        weights
            Shape (N,): the probabilities of the scenarios, up to scale, as for `Problem`.
        constraints
            From `chance`, which replace the rows that they name, or from `pyfw_wdro.constraints`.
        check_signs
            Whether to refuse a named column whose five or more scenarios are all positive where the model's own
            coefficient is negative, as the prices of what a profit pays for would be.

        Returns
        -------
        Problem

        Examples
        --------
        >>> from pathlib import Path
        >>> _ = Path("buy.lp").write_text("Minimize\n cost: 2 coal + 3 gas\nSubject To\n heat: coal + gas >= 10\nEnd\n")
        >>> _ = Path("prices.csv").write_text("month,coal\n2024-01,1\n2024-02,2\n2024-03,1\n2024-04,6\n")
        >>> model = fw.read_model("buy.lp")
        >>> [fw.solve(model.problem("prices.csv", cvar=level)).decision.round(3) for level in (None, 0.75)]
        [array([10.,  0.]), array([ 0., 10.])]
        """
        _check_is_uncertain(costs, ambiguity)
        statement = self._statement
        constraints = [constraints] if isinstance(constraints, Constraint) else list(constraints or ())
        chances = [each for each in constraints if isinstance(each, ChanceRows)]
        for chance in chances:
            self._check_own(chance)
        given = statement.costs[None] if costs is None else self.read(costs)
        whose = table_name(costs, "costs")
        table, columns = costs_in(given, self._headings, chances, whose)
        if check_signs and isinstance(given, Table) and isinstance(table, Table):
            check_cost_signs(statement, columns, table.values, whose)
        loss: Loss = ComparedCosts(statement, columns)
        if cvar is not None:
            loss = MeanCVaR(loss, cvar, cvar_weight)
        elif cvar_weight != 1:
            raise InputError("cvar_weight needs a level, such as cvar=0.95.")
        feasible = ModelSet(statement, chances)
        constraints = [
            beside_costs(each, table) if isinstance(each, ChanceRows) else each for each in constraints
        ]
        weights = checked_weights("weights", weights, costs, len(table), _as_table(given))
        try:
            return Problem(loss, feasible, table, ambiguity, constraints, weights, self.sense)
        except EmptySetError as error:
            raise EmptySetError(f"{error} {_TOO_STRICT}" if chances else str(error)) from None

    def chance(
        self,
        scenarios: Any,
        rows: Any = None,
        *,
        alpha: float = 0.05,
        joint: bool = False,
        ambiguity: AmbiguitySet | None = _CALIBRATED,
        weights: ArrayLike | None = None,
        check_signs: bool = True,
    ) -> ChanceRows:
        r"""Rows that must hold with probability `1 − alpha`. In `problem(constraints=…)` they replace the model's.

        What is enforced is the CVaR condition of `constraints.Chance`, which implies that probability. A row that
        stands alone, and whose only uncertain number is its right-hand side, stays one linear row.

        Parameters
        ----------
        scenarios
            A table in any form that `problem` takes, which may be the table of costs itself. A column called "ROW"
            holds that row's right-hand side, and one called "ROW:VARIABLE" a coefficient. A range has "ROW:lower" and
            "ROW:upper", and an equation is refused. The numbers replace those that `row` shows.
        rows
            A row's name or your own named constraint, or a list of those. By default, all that the table names.
        alpha
            The probability with which a row may be broken.
        joint
            True asks that all the rows hold together with that probability, and not each by itself.
        ambiguity
            As for `constraints.Chance`. By default it is a Wasserstein ball whose radius is calibrated on the
            scenarios, which takes 45 of them at `alpha=0.05`.
        weights
            Shape (N,): the probabilities of the scenarios. By default they are equal, or those of the costs where
            both come from one table.
        check_signs
            Whether to refuse five or more scenarios that all differ in sign from the number that they replace. A
            modelling library may have turned a row around.

        Returns
        -------
        ChanceRows

        Examples
        --------
        >>> from pathlib import Path
        >>> _ = Path("buy.lp").write_text("Minimize\n cost: 2 x\nSubject To\n demand: x >= 5\nEnd\n")
        >>> model = fw.read_model("buy.lp")
        >>> chance = model.chance({"demand": [4, 5, 6, 9]}, alpha=0.25, ambiguity=None)
        >>> fw.solve(model.problem(constraints=chance)).chosen
        {'x': 9.0}
        """
        if rows is not None:
            rows = [self._headings.row(name) for name in _row_names(rows)]
        table = self.read(scenarios)
        return chance_rows_in(
            table,
            self._headings,
            self._stated_rows,
            table_name(scenarios, "The table of chance rows"),
            rows=rows,
            alpha=alpha,
            joint=joint,
            ambiguity=ambiguity,
            weights=checked_weights("weights", weights, scenarios, len(table), _as_table(table)),
            check_signs=check_signs,
        )

    def two_stage(
        self, first_stage: Any, scenarios: Any = None, weights: Any = None, *, check_signs: bool = True
    ) -> TwoStage:
        r"""The model as a two-stage program: some variables are decided now, and the others once the scenario is known.

        A row belongs to the first stage if it holds only first-stage variables and none of its numbers vary.

        Parameters
        ----------
        first_stage
            The variables that are decided now: their names, or your own Pyomo, PuLP or cvxpy variables, alone or in
            lists and dictionaries. The name of an indexed variable stands for all its entries. In a name, `*` stands
            for any text and `?` for any one character.
        scenarios
            A table in any form that `problem` takes, with one row a scenario and a column for each number that varies:
            "ROW" for a right-hand side, "ROW:VARIABLE" for a coefficient, "VARIABLE" for a cost, and "VARIABLE:lower"
            or "VARIABLE:upper" for a bound. The numbers replace those that `row` and `costs` show. The table may
            instead be given to `TwoStage.problem`.
        weights
            Shape (N,): the probabilities of the scenarios, up to scale; or the name of the column that holds them.
        check_signs
            Whether to refuse five or more scenarios that all differ in sign from the number that they replace. A
            modelling library may have turned a row around.

        Returns
        -------
        TwoStage

        Examples
        --------
        >>> from pathlib import Path
        >>> _ = Path("buy.lp").write_text("Minimize\n 2 now + 5 later\nSubject To\n need: now + later >= 6\nEnd\n")
        >>> program = fw.read_model("buy.lp").two_stage("now", {"need": [4, 6, 9]})
        >>> program.solution(fw.solve(program.problem()))
        {'now': 6.0}
        """
        if scenarios is None and weights is not None:
            raise InputError("weights are the probabilities of the scenarios, so they need scenarios.")
        columns = first_stage_columns(first_stage, self._headings.variables)
        program = TwoStage(self._statement, columns, self._read, check_signs=check_signs)
        return program if scenarios is None else program.with_scenarios(scenarios, weights)

    def read(self, table: Any) -> NDArray[Any] | Table | Shards:
        """A file or another table, read with the model's names in mind. It can serve as the `test` of `compare`."""
        return self._read(table, self._headings)

    def solution(self, result: Result | ArrayLike) -> dict[str, float]:
        """The value of every variable, by its name. `Result.chosen` has only those that are not 0.

        Parameters
        ----------
        result
            Of a problem from this model, or a decision: an array (variables,), or a Series or a dict by name.

        Returns
        -------
        dict
        """
        return dict(zip(self.variables, self._decision(result).tolist(), strict=True))

    def write_back(self, result: Result | ArrayLike) -> None:
        """Set your own Pyomo, PuLP or cvxpy variables to a decision.

        Your model's objective then gives the decision's value at the model's own costs. Only the variables change:
        the library's status, its duals and cvxpy's `problem.value` stay as they were.

        Parameters
        ----------
        result
            Of a problem from this model, or a decision: an array (variables,), or a Series or a dict by name.
        """
        if self._statement.assign is None:
            raise UnsupportedError(
                "A model from a file has no variables to write to. Use model.solution(result), or "
                "model.write_solution(path, result)."
            )
        self._statement.assign(self._decision(result))

    def write_solution(self, path: File, result: Result | ArrayLike) -> None:
        r"""Write every variable's name and value on a line, in MIPLIB's format, which HiGHS and SCIP read.

        The first line has the decision's objective at the model's own costs, as a solver would check it.

        Parameters
        ----------
        path
            The file to write, such as "plan.sol". An existing one is replaced only once the new one is whole.
        result
            Of a problem from this model, or a decision: an array (variables,), or a Series or a dict by name.

        Examples
        --------
        >>> from pathlib import Path
        >>> _ = Path("buy.lp").write_text("Minimize\n cost: 2 x\nSubject To\n demand: x >= 5\nEnd\n")
        >>> model = fw.read_model("buy.lp")
        >>> model.write_solution("buy.sol", fw.solve(model.problem()))
        >>> print(Path("buy.sol").read_text())
        =obj= 10
        x 5
        """
        objective = float(self._statement.costs @ self._decision(result) + self._statement.constant)
        entries = [("=obj=", objective), *self.solution(result).items()]
        lines = [f"{label_text(name)} {repr(value + 0.0).removesuffix('.0')}\n" for name, value in entries]
        with replacing(path) as scratch:
            scratch.write_text("".join(lines), encoding="utf-8")

    @cached_property
    def _stated_rows(self) -> StatedRows:
        return StatedRows(self._statement)

    def _decision(self, result: Result | ArrayLike) -> Array:
        return values_in(result, self.variables, f"the model {self.name!r}")

    def _check_own(self, chance: ChanceRows) -> None:
        uncertain = chance.uncertain
        same_rows = all(self.rows[place : place + 1] == (name,) for place, name in uncertain.names.items())
        if uncertain.variables != self.variables or not same_rows:
            raise InputError(
                "These chance rows come from another model. Build them with this model's chance()."
            )


def _check_is_uncertain(costs: Any, ambiguity: Any) -> None:
    """The stated costs are one scenario, which only a ball with a metric of its own can move."""
    if isinstance(costs, AmbiguitySet):
        raise InputError("The costs come first, as in model.problem(costs, ambiguity).")
    if costs is not None or not isinstance(ambiguity, AmbiguitySet) or not ambiguity.size:
        return
    metric = ambiguity.metric if isinstance(ambiguity, Wasserstein) else "auto"
    if isinstance(metric, str) and metric != "identity":
        raise InputError(
            "Without scenarios of the costs, this ambiguity set cannot tell how they vary. Pass those as costs, or "
            "describe them with Wasserstein(radius, metric=variances). Chance rows take their own ambiguity set, in "
            "model.chance()."
        )


def _as_table(read: Any) -> Table | None:
    return read if isinstance(read, Table) else None


def _row_names(rows: Any) -> list[Hashable]:
    # A constraint of Pyomo may be indexed.
    if hasattr(rows, "index_set"):
        return [each.name for each in rows.values()]
    # One of PuLP iterates over its variables.
    if isinstance(rows, str) or hasattr(rows, "sense") or not isinstance(rows, Iterable):
        return [own_name(rows)]
    return [name for each in rows for name in _row_names(each)]


def _listed(names: Sequence[str]) -> str:
    shown = [*names[:_NAMES_SHOWN], "..."] if len(names) > _NAMES_SHOWN else names
    return f": {', '.join(map(label_text, shown))}" if names else ""
