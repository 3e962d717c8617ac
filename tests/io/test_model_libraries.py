"""What Pyomo, PuLP and cvxpy models keep, what is refused, and how an answer is written back."""

import subprocess
import sys
import warnings
from io import StringIO
from math import inf

import numpy as np
import pytest
from stated import optimum, rows_of, variables_of

from pyfw_wdro.errors import EmptySetError, InputError, NonFiniteError, UnsupportedError
from pyfw_wdro.io.models import read_statement


def read(source):
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        return read_statement(source)


def solve_and_assign(source):
    statement = read(source)
    value, decision = optimum(statement)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        statement.assign(decision)
    return value


def test_reading_a_file_imports_no_modelling_library(tmp_path):
    path = tmp_path / "model.lp"
    path.write_text("min x\nend")
    program = (
        "import sys; from pyfw_wdro.io.models import read_statement; read_statement(sys.argv[1]);"
        "assert not {'pyomo', 'pulp', 'cvxpy'} & set(sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", program, path]).returncode == 0


class TestPyomo:
    @pytest.fixture
    def pyo(self):
        return pytest.importorskip("pyomo.environ")

    @pytest.fixture
    def model(self, pyo):
        model = pyo.ConcreteModel("plan")
        model.price = pyo.Param(initialize=3, mutable=True)
        model.x = pyo.Var([1], ["a", "b"], domain=pyo.NonNegativeIntegers, bounds=(None, model.price))
        model.y = pyo.Var()
        model.total = pyo.Expression(expr=model.x[1, "a"] + model.x[1, "b"])
        model.profit = pyo.Objective(expr=model.price * model.total + model.y + 7, sense=pyo.maximize)
        model.cap = pyo.Constraint(expr=(1, 2 * model.total + model.y + 1, 10))
        model.site = pyo.Block(["north"])
        model.site["north"].open = pyo.Var(domain=pyo.Binary)
        model.site["north"].need = pyo.Constraint(expr=model.y + model.site["north"].open >= model.price)
        return model

    def test_names_ranges_and_blocks_are_kept_at_the_present_parameters(self, model):
        model.price = 4
        statement = read(model)
        assert (statement.name, statement.sense, statement.constant) == ("plan", "max", 7)
        assert variables_of(statement) == {
            "x[1,a]": (4, 0, 4, True),
            "x[1,b]": (4, 0, 4, True),
            "y": (1, -inf, inf, False),
            "site[north].open": (0, 0, 1, True),
        }
        assert rows_of(statement) == {
            "cap": (0, {"x[1,a]": 2, "x[1,b]": 2, "y": 1}, 9),
            "site[north].need": (4, {"y": 1, "site[north].open": 1}, inf),
        }

    def test_a_matrix_constraint_is_read_and_a_reference_adds_no_row(self, pyo, model):
        from pyomo.core.base.matrix_constraint import MatrixConstraint

        before = rows_of(read(model))
        variables = [model.y, model.x[1, "a"]]
        model.matrix = MatrixConstraint(
            [1, -2, 4], [0, 1, 0], [0, 2, 3], [3, None], [None, model.price], variables
        )
        model.needs = pyo.Reference(model.site[:].need)
        assert rows_of(read(model)) == before | {
            "matrix[0]": (3, {"y": 1, "x[1,a]": -2}, inf),
            "matrix[1]": (-inf, {"y": 4}, 3),
        }

    def test_deactivated_parts_are_left_out_but_not_a_variable_that_is_still_used(self, pyo, model):
        model.other = pyo.Objective(expr=model.y**2)
        model.sos = pyo.SOSConstraint(var=model.x, sos=1)
        model.unused = pyo.Var(bounds=(1, 2))
        for part in (model.other, model.sos, model.cap, model.site["north"], model.profit):
            part.deactivate()
        statement = read(model)
        assert (statement.variables, statement.rows) == (("x[1,a]", "x[1,b]", "y", "unused"), ())
        assert (statement.sense, statement.constant, statement.costs.any()) == ("min", 0, False)
        model.link = pyo.Constraint(expr=model.y <= 5 * model.site["north"].open)
        assert variables_of(read(model))["site[north].open"] == (0, 0, 1, True)

    def test_one_block_is_read_with_the_variables_that_it_uses(self, model):
        assert read(model.site["north"]).variables == ("site[north].open", "y")

    def test_a_fixed_variable_keeps_its_cost_and_makes_a_product_linear(self, pyo, model):
        model.y.fix(2)
        model.product = pyo.Constraint(expr=model.y * model.x[1, "a"] + model.y**3 + 5 * model.y <= 30)
        statement = read(model)
        assert (variables_of(statement)["y"], statement.constant) == ((1, 2, 2, False), 7)
        assert rows_of(statement)["product"] == (-inf, {"x[1,a]": 2, "y": 5}, 22)

    def test_reading_changes_nothing(self, model):
        model.y.fix(2)
        before, after = StringIO(), StringIO()
        model.pprint(before)
        read(model)
        model.pprint(after)
        assert before.getvalue() == after.getvalue()

    def test_an_answer_is_written_back(self, pyo, model, caplog):
        assert solve_and_assign(model) == pytest.approx(19)
        assert pyo.value(model.profit) == pytest.approx(19)
        assert not model.y.stale
        assert not caplog.records

    def test_an_abstract_model_is_read_only_as_an_instance(self, pyo):
        model = pyo.AbstractModel()
        model.x = pyo.Var(bounds=(1, 2))
        with pytest.raises(InputError, match="create_instance"):
            read(model)
        assert read(model.create_instance()).variables == ("x",)

    def test_a_disjunction_is_read_only_after_its_transformation(self, pyo, model):
        gdp = pytest.importorskip("pyomo.gdp")
        model.y.bounds = (0, 20)
        model.either = gdp.Disjunction(expr=[[model.total <= 1], [model.y >= 6]])
        with pytest.raises(UnsupportedError, match=r"'either' is a disjunction.*gdp.bigm"):
            read(model)
        pyo.TransformationFactory("gdp.bigm").apply_to(model)
        assert solve_and_assign(model) == pytest.approx(17)

    def test_a_piecewise_function_with_binary_variables_is_read(self, pyo):
        model = pyo.ConcreteModel()
        model.x, model.y = pyo.Var(bounds=(0, 3)), pyo.Var()
        points = {"pw_pts": [0, 1, 2, 3], "f_rule": [0, 4, -1, 2]}
        model.curve = pyo.Piecewise(model.y, model.x, pw_constr_type="EQ", pw_repn="INC", **points)
        model.cost = pyo.Objective(expr=model.y)
        assert solve_and_assign(model) == pytest.approx(-1)

    @pytest.mark.parametrize(
        ("part", "message"),
        [
            (
                lambda pyo, m: pyo.Constraint(expr=m.y + m.y * m.x[1, "a"] + m.y**2 <= 1),
                r"Constraint 'part' has the nonlinear term y\*x\[1,a\]\.",
            ),
            (lambda pyo, m: pyo.Constraint(expr=m.total + pyo.log(m.y) <= 1), r"nonlinear term log\(y\)"),
            (lambda pyo, m: pyo.Constraint(expr=abs(m.y) <= 1), r"nonlinear term abs\(y\)"),
            (lambda pyo, m: pyo.Objective(expr=m.y), "several active objectives: profit, part"),
            (lambda pyo, m: pyo.SOSConstraint(var=m.x, sos=1), r"special ordered set \(SOS\) 'part'"),
            (lambda pyo, m: pyo.Var(domain=pyo.RangeSet(0, 10, 2)), "'part' has the domain"),
        ],
    )
    def test_what_is_not_linear_is_refused_by_name(self, pyo, model, part, message):
        model.part = part(pyo, model)
        with pytest.raises(UnsupportedError, match=message):
            read(model)

    def test_a_missing_value_is_named(self, pyo, model):
        model.demand = pyo.Param(mutable=True)
        model.meet = pyo.Constraint(expr=model.y >= model.demand)
        with pytest.raises(InputError, match=r"Constraint 'meet' cannot be evaluated.*demand"):
            read(model)
        model.demand = 1
        model.y.fixed = True
        with pytest.raises(InputError, match="'y' is fixed, and has no value"):
            read(model)

    def test_a_part_of_a_model_is_not_a_model(self, model):
        for part in (model.x, model.site, model.y + 1):
            with pytest.raises(InputError, match="A Pyomo model is a ConcreteModel"):
                read(part)


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
class TestPulp:
    @pytest.fixture
    def pulp(self):
        return pytest.importorskip("pulp")

    @pytest.fixture
    def problem(self, pulp):
        problem = pulp.LpProblem("plan", pulp.LpMaximize)
        x = pulp.LpVariable.dicts("x", ["a", "b"], 0, 3, "Integer")
        y, on = pulp.LpVariable("y"), pulp.LpVariable("on", cat="Binary")
        problem += 3 * x["a"] + 3 * x["b"] + y + 7
        problem += y + on >= 3
        problem += 2 * x["a"] + 2 * x["b"] + y + 1 <= 10, "machine hours"
        problem += x["a"] == 2 * on
        return problem

    def test_names_sense_and_constant_are_kept(self, problem):
        statement = read(problem)
        assert (statement.name, statement.sense, statement.constant) == ("plan", "max", 7)
        assert statement.variables == tuple(variable.name for variable in problem.variables())
        assert variables_of(statement) == {
            "on": (0, 0, 1, True),
            "x_a": (3, 0, 3, True),
            "x_b": (3, 0, 3, True),
            "y": (1, -inf, inf, False),
        }
        assert rows_of(statement) == {
            "_C1": (3, {"y": 1, "on": 1}, inf),
            "machine_hours": (-inf, {"x_a": 2, "x_b": 2, "y": 1}, 9),
            "_C2": (0, {"x_a": 1, "on": -2}, 0),
        }

    def test_an_answer_is_written_back(self, pulp, problem):
        assert solve_and_assign(problem) == pytest.approx(19)
        assert pulp.value(problem.objective) == pytest.approx(19)
        assert problem.valid(1e-9)

    def test_a_variable_in_no_row_is_kept_and_reading_registers_none(self, pulp, problem):
        problem.addVariable(pulp.LpVariable("spare", 1, 2))
        objective = problem.objective
        problem.setObjective(pulp.LpVariable("trial"))
        assert {"spare", "trial"} <= set(read(problem).variables)
        problem.setObjective(objective)
        assert "trial" not in [variable.name for variable in problem.variables()]

    def test_a_problem_without_an_objective_stays_without_one(self, problem):
        problem.objective = None
        assert not read(problem).costs.any()
        assert problem.objective is None

    def test_the_dummy_variable_is_left_out_and_still_gets_a_value(self, pulp, problem, tmp_path):
        problem.setObjective(pulp.lpSum([5]))
        problem += pulp.lpSum([]) <= 1, "empty"
        problem.writeLP(tmp_path / "plan.lp")
        assert "__dummy" in problem.variablesDict()
        for source in (problem, tmp_path / "plan.lp"):
            assert sorted(read(source).variables) == ["on", "x_a", "x_b", "y"]
            assert rows_of(read(source))["empty"] == (-inf, {}, 1)
        assert solve_and_assign(problem) == pulp.value(problem.objective) == 5

    def test_faults_are_named(self, pulp, problem):
        faults = [
            (pulp.LpVariable("y"), InputError, "2 variables named 'y'"),
            (pulp.LpVariable("w", cat="integer"), InputError, "'w' has the category 'integer'"),
            (pulp.LpVariable("w", 2, 1), EmptySetError, "'w' has the lower bound 2"),
        ]
        for variable, error, message in faults:
            problem.setObjective(variable)
            with pytest.raises(error, match=message):
                read(problem)
        problem.sos1[1] = {pulp.LpVariable("w"): 1}
        with pytest.raises(UnsupportedError, match="special ordered set"):
            read(problem)
        with pytest.raises(InputError, match="is an LpProblem, not LpVariable"):
            read(pulp.LpVariable("w"))


class TestCvxpy:
    WEIGHTS = np.array([[1.0, -2, 3], [-4, 5, 6]])

    @pytest.fixture
    def cp(self):
        return pytest.importorskip("cvxpy")

    def test_entries_of_a_matrix_keep_their_places(self, cp):
        X = cp.Variable((2, 3), name="X", bounds=[self.WEIGHTS - 10, 20])
        problem = cp.Problem(cp.Maximize(cp.sum(cp.multiply(self.WEIGHTS, X)) + 7), [2 * X <= self.WEIGHTS])
        statement = read(problem)
        assert (statement.sense, statement.constant) == ("max", 7)
        for (i, j), weight in np.ndenumerate(self.WEIGHTS):
            assert variables_of(statement)[f"X[{i},{j}]"] == (weight, weight - 10, 20, False)
            assert rows_of(statement)[f"constraints[0][{i},{j}]"] == (-inf, {f"X[{i},{j}]": 2}, weight)
        assert X.value is None
        assert solve_and_assign(problem) == pytest.approx(problem.objective.value)
        assert X.value == pytest.approx(np.where(self.WEIGHTS > 0, self.WEIGHTS / 2, self.WEIGHTS - 10))

    def test_attributes_become_bounds_and_types(self, cp):
        kinds = ["boolean", "integer", "nonneg", "nonpos"]
        variables = [cp.Variable(name=kind, **{kind: True}) for kind in kinds]
        statement = read(cp.Problem(cp.Minimize(sum(variables) + 0 * cp.Variable(name="free"))))
        assert statement.rows == ()
        assert variables_of(statement) == {
            "boolean": (1, 0, 1, True),
            "integer": (1, -inf, inf, True),
            "nonneg": (1, 0, inf, False),
            "nonpos": (1, -inf, 0, False),
            "free": (0, -inf, inf, False),
        }

    def test_rows_keep_their_order_and_sign_at_the_present_parameters(self, cp):
        x, rate = cp.Variable(2, name="x"), cp.Parameter(value=2.0)
        constraints = [rate * rate * x[0] + 1 >= cp.abs(rate - 5), x[0] == x[1], x[1] <= np.inf, x[1] <= 5]
        assert list(rows_of(read(cp.Problem(cp.Minimize(0), constraints))).items()) == [
            ("constraints[0]", (2, {"x[0]": 4}, inf)),
            ("constraints[1]", (0, {"x[0]": 1, "x[1]": -1}, 0)),
            ("constraints[2]", (-inf, {"x[1]": 1}, inf)),
            ("constraints[3]", (-inf, {"x[1]": 1}, 5)),
        ]

    def test_a_label_names_a_row(self, cp):
        need = cp.Variable(2) >= 1
        if not hasattr(need, "set_label"):
            pytest.skip("this version of cvxpy has no labels")
        assert read(cp.Problem(cp.Minimize(0), [need.set_label("need")])).rows == ("need[0]", "need[1]")

    @pytest.mark.parametrize(
        "term",
        [
            lambda cp, x: cp.norm1(x),
            lambda cp, x: cp.norm(x, "inf"),
            lambda cp, x: cp.sum(cp.pos(x)) + cp.abs(x[0]),
            lambda cp, x: cp.max(cp.maximum(x, -2 * x)) - cp.min(x),
            lambda cp, x: cp.sum_largest(x, 2),
            lambda cp, x: cp.sum(cp.cumsum(x)),
        ],
    )
    def test_piecewise_linear_atoms_give_the_optimum_of_a_conic_solver(self, cp, term):
        x = cp.Variable(3, name="x")
        gain = self.WEIGHTS[1] @ x - 5 * term(cp, x - self.WEIGHTS[0])
        problem = cp.Problem(cp.Maximize(gain), [term(cp, x) <= 2, cp.abs(x) <= 4])
        statement = read(problem)
        assert statement.variables[:3] == ("x[0]", "x[1]", "x[2]")
        assert all(".aux" in name for name in statement.variables[3:])
        assert statement.rows[:2] == ("constraints[0]", "constraints[1][0]")
        value = solve_and_assign(problem)
        assert gain.value == pytest.approx(value)
        assert problem.solve(cp.CLARABEL) == pytest.approx(value, abs=1e-6)

    @pytest.mark.parametrize(
        ("constraint", "message"),
        [
            (
                lambda cp, y: y + cp.abs(cp.exp(y)) <= 1,
                r"'constraints\[1\]' has the nonlinear term exp\(y\)\.",
            ),
            (lambda cp, y: y * y + y <= 1, r"nonlinear term y [*@] y\."),
            (lambda cp, y: cp.abs(y) >= 1, r"not convex .* abs\(y\)"),
            (lambda cp, y: cp.SOC(y, cp.Variable(2)), r"'constraints\[1\]' is of the type SOC"),
            (lambda cp, y: cp.Variable((2, 2), name="S", PSD=True) <= 1, "'S' has the attribute PSD"),
            (lambda cp, y: cp.transforms.indicator([y >= 1]) <= 1, "the transform indicator"),
        ],
    )
    def test_what_is_not_linear_is_refused_by_name(self, cp, constraint, message):
        y = cp.Variable(name="y")
        with pytest.raises(UnsupportedError, match=message):
            read(cp.Problem(cp.Minimize(y), [y >= 0, constraint(cp, y)]))

    def test_faults_are_named(self, cp):
        y = cp.Variable(name="y")
        with pytest.raises(InputError, match="parameter 'price' has no value"):
            read(cp.Problem(cp.Minimize(cp.Parameter(name="price") * y)))
        with pytest.raises(NonFiniteError, match="cost of 'y' is nan"):
            read(cp.Problem(cp.Minimize(np.nan * y)))
        with pytest.raises(InputError, match="2 variables named 'y'"):
            read(cp.Problem(cp.Minimize(y + cp.Variable(name="y"))))
        with pytest.raises(InputError, match=r"is a cvxpy\.Problem, not Variable"):
            read(y)
