"""A federated fit sends only sums over a client's rows."""

import dataclasses
import pickle

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster, WorkerPlugin

import pyfw_wdro as fw
from pyfw_wdro.scenarios.base import Scenarios
from pyfw_wdro.scenarios.federation import sums_over_rows

COUNTS = [5, 8, 6]
OWNERS = np.repeat([0, 1, 2], COUNTS)
NAMES = np.array(["west", "east", "north"])[OWNERS]
ROWS = np.random.default_rng(0).gamma(4, 1, (19, 3)) + OWNERS[:, None] * [1, 0, -0.3]
SITES = fw.models.Facilities(
    opening=np.array([3.0, 5]),
    serving=np.array([[1, 2, 4.0], [3, 2, 1]]),
    demand=np.ones(3),
    capacity=[12, 25],
)
CUSTOM = fw.losses.Custom(
    lambda z, batch: ((batch - z) ** 2).sum(axis=1), lambda z, batch: 2 * (z - batch), convex=True
)
PROBLEMS = {
    "squared": lambda *given: fw.Problem(fw.losses.Squared(), fw.sets.Space(3), *given),
    "linear": lambda *given: fw.Problem(fw.losses.Linear(), fw.sets.ChooseK(3, 1), *given),
    "newsvendor": lambda *given: fw.Problem(
        fw.losses.Newsvendor(overage=1, underage=2), fw.sets.Box(np.zeros(3), 2.5), *given
    ),
    "custom": lambda *given: fw.Problem(CUSTOM, fw.sets.Simplex(3), *given),
    "recourse": lambda *given: SITES.problem(*given, unmet_price=9),
}


class Recorder(WorkerPlugin):
    """Keeps the outcome of every task that reads a part. The workers are threads, so they share these lists."""

    parts, outcomes = set(), []

    def setup(self, worker):
        self.worker = worker

    def transition(self, key, start, finish, **details):
        task = self.worker.state.tasks.get(key)
        if finish in ("memory", "error") and any(each.key in self.parts for each in task.dependencies):
            self.outcomes.append(self.worker.data[key] if finish == "memory" else task.exception.data)


@pytest.fixture(scope="module")
def cluster():
    settings = {"n_workers": 1, "processes": False, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(**settings, protocol="tcp://", silence_logs=50) as cluster, Client(cluster) as client:
        client.register_plugin(Recorder())
        yield client


@pytest.fixture
def shard(cluster):
    def sharded(rows=ROWS, form=np.asarray, ends=(5, 13)):
        parts = cluster.scatter([form(part) for part in np.split(rows, ends)], hash=False)
        Recorder.parts.update(part.key for part in parts)
        return fw.Shards(parts)

    Recorder.outcomes.clear()
    return sharded


def numbers_in(message):
    if isinstance(message, tuple | list):
        return np.concatenate([[], *map(numbers_in, message)])
    return np.zeros(0) if message is None else np.asarray(message, float).reshape(-1)


def sent_and_private(problem, monkeypatch, solve):
    """What the workers sent, and each row's own numbers with its loss and gradient at each decision they were given."""
    decisions, each, local = {}, Scenarios.each, Scenarios(ROWS, problem.data.loss)

    def noting(data, function, *arguments, **split):
        for argument in arguments:
            if isinstance(argument, np.ndarray) and argument.shape == problem.feasible.shape:
                decisions[argument.tobytes()] = argument.copy()
        return each(data, function, *arguments, **split)

    with monkeypatch.context() as patch:
        patch.setattr(Scenarios, "each", noting)
        result = solve(problem)
    private = [ROWS, *(local.losses(z) for z in decisions.values())]
    private += [local.loss.grad_z(z, local.all_points) for z in decisions.values()]
    return result, numbers_in(Recorder.outcomes), numbers_in(private)


def common(sent, private):
    """Whole numbers are counts, prices and the like."""
    private = np.sort(private[np.abs(private - private.round()) > 1e-6])
    sent = sent[np.isfinite(sent)]
    first, last = (np.searchsorted(private, sent + side * 1e-12 * np.abs(sent)) for side in (-1, 1))
    return sent[first < last]


@pytest.mark.parametrize("level", [0, 0.6])
@pytest.mark.parametrize("name", PROBLEMS)
def test_no_message_of_a_federated_fit_holds_a_value_of_one_row(shard, monkeypatch, name, level):
    def solve(problem):
        return fw.solve(problem, engine="embedded", tolerance=1e-5, held_out=False)

    problem = PROBLEMS[name](shard(), fw.Superquantile(level, NAMES))
    result, sent, private = sent_and_private(problem, monkeypatch, solve)
    assert len(Recorder.outcomes) > 4 * len(COUNTS)
    assert not common(sent, private).size
    local = solve(PROBLEMS[name](ROWS, fw.Superquantile(level, NAMES)))
    assert (result.objective, result.empirical) == pytest.approx((local.objective, local.empirical), rel=1e-4)


def test_the_record_does_show_rows_of_a_fit_that_is_not_federated(shard, monkeypatch):
    problem = PROBLEMS["squared"](shard(), fw.Superquantile(0.6, np.arange(19) // 4))
    _, sent, private = sent_and_private(problem, monkeypatch, lambda problem: problem.oracle()(np.ones(3)))
    assert len(common(sent, private)) >= len(ROWS)


def test_a_federated_fit_matches_a_conic_model(shard):
    z, threshold = cp.Variable(3), cp.Variable()
    errors = ROWS[:, :2] @ z[:2] + z[2] - ROWS[:, 2]
    means = cp.hstack([cp.sum_squares(errors[at == OWNERS]) / count for at, count in enumerate(COUNTS)])
    least = cp.Problem(cp.Minimize(threshold + COUNTS @ cp.pos(means - threshold) / (0.4 * 19))).solve()
    problem = PROBLEMS["squared"](shard(), fw.Superquantile(0.6, 7 - OWNERS))
    assert problem.oracle()(z.value).value == pytest.approx(least, rel=1e-6)
    assert problem.mean_losses(z.value) == pytest.approx(means.value)


def test_the_statistics_of_a_federated_fit_are_those_of_the_rows(shard):
    rows = np.column_stack([ROWS[:, 0] + 1e9, np.full(19, 0.1), ROWS[:, 2]])
    data, z = PROBLEMS["linear"](shard(rows), fw.Superquantile(0, OWNERS)).data, np.array([1, 2, 0.5])
    assert data.mean_of(None) == pytest.approx(rows.mean(axis=0), rel=1e-14)
    assert data.deviation == pytest.approx(rows.std(axis=0, ddof=1) * [1, 0, 1], rel=1e-12, abs=0)
    assert data.loss_spread(z) == pytest.approx((rows @ z).std())


@pytest.mark.parametrize("level", [0, 0.6])
def test_what_needs_more_than_sums_is_refused_by_name(shard, level, tmp_path):
    shards, clients = shard(), fw.Superquantile(level, NAMES)
    problem = PROBLEMS["linear"](shards, clients)
    result = fw.solve(problem, engine="embedded", held_out=False)
    tail, chance = fw.losses.MeanCVaR(fw.losses.Linear()), fw.constraints.Chance(CUSTOM, shards)
    requests = [
        ("each row's loss", lambda: problem.losses(result.decision)),
        ("each row's loss", lambda: problem.at(0).losses(result.decision, shards)),
        ("Held-out folds", lambda: fw.solve(problem, engine="embedded", held_out=True)),
        ("compare", lambda: fw.compare(problem, result, engine="embedded")),
        ("report", lambda: fw.write_report(tmp_path / "page.html", problem, result)),
        ("worst case", lambda: fw.worst_case(problem, result)),
        ("some of a client's rows", lambda: problem.on(slice(4))),
        (
            "Choosing the level",
            lambda: fw.Problem(problem.loss, problem.feasible, shards, clients.at("auto")),
        ),
        ("MeanCVaR", lambda: dataclasses.replace(problem, loss=tail)),
        ("Chance", lambda: fw.Problem(problem.loss, fw.sets.Simplex(3), shards, clients, [chance])),
        ("greatest demand", lambda: SITES.problem(shards, clients.at(0))),
        ("single rows", lambda: problem.data.lowest),
    ]
    for name, request in requests:
        with pytest.raises(fw.errors.UnsupportedError, match=name):
            request()
    assert not common(numbers_in(Recorder.outcomes), ROWS.reshape(-1)).size


def test_an_estimator_refuses_shards_and_fetches_no_row(shard):
    shards = shard()
    with pytest.raises(fw.errors.UnsupportedError, match="stay on their workers"):
        fw.learn.Newsvendor(ambiguity=fw.Superquantile(0.5, shards.owners)).fit(shards)


def test_only_a_declared_sum_over_all_rows_goes_to_the_workers(shard):
    data = PROBLEMS["linear"](shard(), fw.Superquantile(0, OWNERS)).data
    sent = len(Recorder.outcomes)
    with pytest.raises(fw.errors.UnsupportedError, match="may send values of single rows"):
        data.each(lambda part: part.all_points)
    with pytest.raises(fw.errors.UnsupportedError, match="treats each row differently"):
        data.each(sums_over_rows(lambda part, weights: weights @ part.all_points), split=np.eye(19)[0])
    assert len(Recorder.outcomes) == sent


def test_a_client_of_one_row_is_refused(shard):
    shards = shard(ends=(5, 6))
    with pytest.raises(fw.errors.UnsupportedError, match="Client 1 has one row"):
        PROBLEMS["linear"](shards, fw.Superquantile(0, shards.owners))


@pytest.mark.parametrize(
    ("loss", "cell", "form", "message"),
    [
        (fw.losses.Squared(), np.nan, np.asarray, "Client 1 holds 1 number"),
        (fw.losses.Logistic(), 77.125, np.asarray, "Client 1 holds 1 number.*labels"),
        (fw.losses.Squared(), "77.125 kg", pd.DataFrame, "Client 1 holds 1 number"),
        (fw.losses.Squared(), "77.125 kg", np.asarray, "Part 1 .* real numbers"),
    ],
)
def test_a_bad_row_is_reported_without_its_place_or_value(shard, loss, cell, form, message):
    rows = np.column_stack([ROWS[:, :2], np.arange(19) % 2]).astype(object)
    rows[9, 2] = cell
    with pytest.raises(fw.errors.InputError, match=message):
        fw.Problem(loss, fw.sets.Space(3), shard(rows, form), fw.Superquantile(0, OWNERS))
    sent = pickle.dumps(Recorder.outcomes)
    assert b"77.125" not in sent
    assert np.float64(77.125).tobytes() not in sent


def test_the_text_of_an_error_in_a_loss_stays_on_the_worker(shard):
    def quoting(z, batch):
        raise ValueError(f"cannot take {batch[0, 0]}")

    loss = fw.losses.Custom(quoting, quoting)
    problem = fw.Problem(loss, fw.sets.Simplex(3), shard(), fw.Superquantile(0.5, OWNERS))
    with pytest.raises(fw.errors.InputError, match="Client 0 raised ValueError") as caught:
        problem.mean_losses(np.ones(3))
    assert caught.value.__context__ is None
    assert b"cannot take" not in pickle.dumps(Recorder.outcomes)


WEIGHTS = np.random.default_rng(1).integers(1, 4, len(ROWS))
ROW_2 = np.eye(len(ROWS))[2]


def weighted(name, scenarios, level, weights=WEIGHTS):
    local = PROBLEMS[name](ROWS, fw.Superquantile(level, NAMES))
    return dataclasses.replace(local, scenarios=scenarios, weights=weights)


@pytest.mark.parametrize(("name", "level"), [("squared", 0), *((name, 0.6) for name in PROBLEMS)])
def test_a_weighted_federated_fit_equals_repeated_rows_and_sends_none_of_them(
    shard, monkeypatch, name, level
):
    def solve(problem):
        return fw.solve(problem, engine="embedded", tolerance=1e-5, held_out=False)

    problem = weighted(name, shard(), level)
    result, sent, private = sent_and_private(problem, monkeypatch, solve)
    assert problem.data.federated
    assert not common(sent, private).size
    repeated = solve(
        PROBLEMS[name](ROWS.repeat(WEIGHTS, axis=0), fw.Superquantile(level, NAMES.repeat(WEIGHTS)))
    )
    assert result.objective == pytest.approx(repeated.objective, rel=1e-4)
    assert result.empirical == pytest.approx(repeated.empirical, rel=1e-3)


@pytest.mark.parametrize("name", ["custom", "linear", "squared"])
def test_every_message_of_a_weighted_federated_fit_is_weighted(shard, name):
    """An unweighted sum beside a weighted one would give a row away. So a row of negligible weight must not show."""
    weights, messages = np.where(np.arange(len(ROWS)) == 7, 1e-13, WEIGHTS), []
    for change in (0.0, 5.0):
        rows = ROWS.copy()
        rows[7] += change
        problem = weighted(name, shard(rows), 0.6, weights)
        Recorder.outcomes.clear()
        fw.solve(problem, engine="embedded", max_iterations=2, held_out=False)
        messages.append(np.sort(numbers_in(Recorder.outcomes)))
    assert messages[0] == pytest.approx(messages[1], rel=1e-6, abs=1e-9)


def test_a_row_that_outweighs_the_rest_of_its_client_is_refused(shard):
    weights = np.ones(len(ROWS))
    weights[6] = 8
    with pytest.raises(fw.errors.UnsupportedError, match=r"53\.3% of the weight of client 1"):
        weighted("linear", shard(), 0.5, weights)
    weights[6] = 7
    assert weighted("linear", shard(), 0.5, weights).data.federated


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (WEIGHTS, None),
        (WEIGHTS, WEIGHTS + 1e-6 * ROW_2),
        (None, 1 + ROW_2),
        (None, 1 - ROW_2),
        (1 - ROW_2, None),
    ],
)
def test_federated_rows_cannot_be_summed_under_a_second_weighting(shard, first, second):
    shards = shard()
    problem = weighted("linear", shards, 0.5, first)
    with pytest.raises(fw.errors.UnsupportedError, match="client 0 already have other weights"):
        weighted("linear", shards, 0.5, second)
    with pytest.raises(fw.errors.UnsupportedError, match="client 0 already have other weights"):
        problem.read(shards, second)


def test_the_weights_between_clients_may_change_and_other_rows_may_have_their_own(shard):
    shards, train = shard(), np.flatnonzero(np.arange(len(ROWS)) % 5 < 3)
    weights = 1 + 0.1 * WEIGHTS[train]
    for between in ([1, 1, 1], [1e-12, 3, 1]):
        scaled, clients = weights * np.array(between)[OWNERS[train]], fw.Superquantile(0.5, OWNERS[train])
        problem = fw.Problem(fw.losses.Linear(), fw.sets.Simplex(3), shards[train], clients, weights=scaled)
        assert problem.data.mean_of(None) == pytest.approx(np.average(ROWS[train], axis=0, weights=scaled))
    assert problem.mean_losses([1, 0, 0], shards[3:5]) == pytest.approx([ROWS[3:5, 0].mean()])


def test_a_federated_expectation_needs_a_declared_function(shard):
    data = weighted("linear", shard(), 0.5).data
    with pytest.raises(fw.errors.UnsupportedError, match="may send values of single rows"):
        data.expectation(np.square)
    assert data.expectation(squares) == pytest.approx(np.average(ROWS**2, axis=0, weights=WEIGHTS))


@sums_over_rows
def squares(points):
    return points**2
