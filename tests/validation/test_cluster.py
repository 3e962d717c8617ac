import os
import pickle
import signal
import threading
import time

import dask.array as da
import dask.dataframe as dd
import joblib
import networkx as nx
import numpy as np
import pandas as pd
import pytest
from conic import some_loss
from distributed import Client, LocalCluster, Worker, get_worker, wait
from support import SITES, correlated

import pyfw_wdro as fw
from pyfw_wdro.clock import Clock, Stop, check_time
from pyfw_wdro.scenarios.cluster import Cluster
from pyfw_wdro.validation.workers import Workers

ROWS = correlated(np.random.default_rng(0), 41, 4) - 2
BALL = fw.sets.Ball(4, 2)


@pytest.fixture(scope="module")
def client():
    settings = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(**settings, silence_logs=50) as cluster, Client(cluster) as client:
        yield client


def smooth(hook=lambda batch: None):
    def value(z, batch):
        hook(batch)
        return np.logaddexp(0, -batch @ z)

    return fw.losses.Custom(
        value,
        lambda z, batch: -batch * np.exp(-np.logaddexp(0, batch @ z))[:, None],
        lambda z, batch: -z * np.exp(-np.logaddexp(0, batch @ z))[:, None],
        convex=True,
    )


def dies_once(mark, after):
    parent = os.getpid()

    def hook(batch):
        if os.getpid() != parent and not mark.exists():
            with mark.with_suffix(".calls").open("a") as calls:
                calls.write(".")
                if calls.tell() > after:
                    mark.touch()
                    os._exit(1)

    return hook


@pytest.mark.parametrize("name", ["linear", "cvar-linear", "cvar-pieces", "newsvendor", "custom"])
@pytest.mark.parametrize(
    "ball", [None, fw.Wasserstein(0.5), fw.Wasserstein(0.5, order=1, norm=1, support=(-9, 9))]
)
def test_sharded_oracles_give_the_serial_value_and_gradient(client, name, ball):
    loss = smooth() if name == "custom" else some_loss(name, np.random.default_rng(1), 4)
    z, parts = np.array([0.5, -1, 0.2, 0.7]), da.from_array(ROWS, chunks=((10, 25, 6), 2))
    serial, sharded = (fw.Problem(loss, BALL, rows, ball) for rows in (ROWS, parts))
    assert sharded.losses(z) == pytest.approx(serial.losses(z))
    serial, sharded = serial.oracle()(z), sharded.oracle()(z)
    assert sharded.value == pytest.approx(serial.value, rel=1e-6)
    assert sharded.grad_z == pytest.approx(serial.grad_z, abs=1e-4)


@pytest.mark.parametrize(("name", "order"), [("cvar-linear", 1), ("pieces", 2), ("custom", 2)])
def test_a_binding_support_keeps_the_metric_on_shards(client, name, order):
    loss = smooth() if name == "custom" else some_loss(name, np.random.default_rng(1), 4)
    z, parts = np.array([0.5, -1, 0.2, 0.7]), da.from_array(ROWS, chunks=((10, 25, 6), 2))
    ball = fw.Wasserstein(0.5, order=order, support=(ROWS.min(axis=0), ROWS.max(axis=0)))
    serial, sharded = (fw.Problem(loss, BALL, rows, ball) for rows in (ROWS, parts))
    assert sharded.fitted.ball.metric.name == "mahalanobis"
    assert sharded.oracle()(z).value == pytest.approx(serial.oracle()(z).value, rel=1e-9)


# The last part has equal weights of its own, and the first one next to none.
WEIGHTS = np.r_[np.logspace(-12, -9, 10), np.random.default_rng(2).gamma(1, size=25), np.full(6, 2.0)]


@pytest.mark.parametrize(
    ("name", "ambiguity"),
    [
        ("custom", None),
        ("custom", fw.Wasserstein(0.5)),
        ("custom-tail", fw.Wasserstein(0.5)),
        ("cvar-linear", fw.Wasserstein(0.5)),
        ("cvar-pieces", fw.Wasserstein(0.5, order=1, norm=1, support=(-9, 9))),
        ("newsvendor", fw.Wasserstein(0.5)),
        ("quantile", fw.Wasserstein(0.5)),
        ("cvar-pieces", fw.KullbackLeibler(0.2)),
    ],
)
def test_weighted_shards_give_the_serial_value_and_gradient(client, name, ambiguity):
    others = {
        "custom": smooth(),
        "custom-tail": fw.losses.MeanCVaR(smooth(), 0.8),
        "quantile": fw.losses.Quantile(0.3),
    }
    loss = others.get(name) or some_loss(name, np.random.default_rng(1), 4)
    z, parts = np.array([0.5, -1, 0.2, 0.7]), da.from_array(ROWS, chunks=((10, 25, 6), 2))
    serial, sharded = (fw.Problem(loss, BALL, rows, ambiguity, weights=WEIGHTS) for rows in (ROWS, parts))
    assert sharded.data.deviation == pytest.approx(serial.data.deviation)
    assert sharded.data.loss_spread(z) == pytest.approx(serial.data.loss_spread(z))
    serial, sharded = serial.oracle()(z), sharded.oracle()(z)
    assert sharded.value == pytest.approx(serial.value, rel=1e-6)
    assert sharded.grad_z == pytest.approx(serial.grad_z, abs=1e-4)


def test_weighted_shards_estimate_the_entropic_objective(client):
    ball = fw.Wasserstein(0.5, metric="identity", epsilon=1.0, sigma=0.2)
    problem = fw.Problem(fw.losses.Linear(), BALL, fw.Shards(ROWS, parts=3), ball, weights=WEIGHTS)
    wanted = problem.oracle()(np.ones(4), 1.0)
    for estimator in ("plain", "tilted"):
        found = problem.oracle(estimator, samples=2000, seed=0)(np.ones(4), 1.0)
        assert found.grad_z == pytest.approx(wanted.grad_z, abs=0.01)


def test_weights_and_the_oracle_travel_once_and_follow_their_rows_into_a_fold(client, monkeypatch):
    problem = fw.Problem(smooth(), BALL, fw.Shards(ROWS, parts=3), weights=WEIGHTS)
    rows = np.arange(5, 41, 2)
    wanted = np.average(ROWS[rows], axis=0, weights=WEIGHTS[rows])
    assert problem.data.on(rows).mean_of(None) == pytest.approx(wanted)
    oracle = problem.oracle()
    first = oracle(np.ones(4)).value
    monkeypatch.setattr(Cluster, "send", lambda *given: pytest.fail("It was sent again."))
    assert oracle(np.ones(4)).value == first


def test_a_sharded_solve_chooses_the_serial_radius_and_moves_no_row(client, engine):
    workers = sorted(client.nthreads())
    parts = [
        client.submit(np.copy, rows, workers=at, pure=False)
        for rows, at in zip(np.split(ROWS, [35]), workers, strict=True)
    ]
    serial, sharded = (
        fw.solve(
            fw.Problem(fw.losses.Linear(), fw.sets.Simplex(4), rows, fw.Wasserstein("auto")), engine=engine
        )
        for rows in (ROWS, fw.Shards(parts))
    )
    assert sharded.held_out.losses == pytest.approx(serial.held_out.losses)
    assert sharded.decision == pytest.approx(serial.decision)
    assert [list(client.who_has([part])[part.key]) for part in parts] == [[at] for at in workers]


@pytest.mark.parametrize("ambiguity", [fw.KullbackLeibler(0.2), fw.Superquantile(0.6, np.arange(41) // 9)])
def test_reweighted_shards_give_the_serial_fit_and_send_no_row(client, ambiguity, monkeypatch):
    rows, seen, run = np.column_stack([ROWS, ROWS[:, 0] > ROWS[:, 1] ** 2]), [], fw.Shards.run
    monkeypatch.setattr(fw.Shards, "run", lambda *given: seen.append(run(*given)) or seen[-1])
    serial, sharded = (
        fw.solve(
            fw.Problem(fw.losses.Squared(), fw.sets.Space(5), each, ambiguity), tolerance=1e-4, held_out=False
        )
        for each in (rows, fw.Shards(rows))
    )
    assert sharded.objective == pytest.approx(serial.objective, rel=1e-4)
    sent = pickle.dumps(seen)
    assert not any(row[:2].tobytes() in sent for row in rows)


def test_a_sharded_recourse_problem_is_proved(client, tmp_path):
    (tmp_path / "sites.txt").write_text(SITES)
    sites = fw.read_orlib(tmp_path / "sites.txt")
    serial = sites.problem(sites.noisy_scenarios(0.3, 12), None, 20)
    sharded = fw.solve(fw.Problem(serial.loss, serial.feasible, fw.Shards(serial.scenarios)))
    assert (sharded.status, sharded.objective) == ("optimal", pytest.approx(fw.solve(serial).objective))


def test_faults_on_a_worker_reach_the_caller(client):
    rows = ROWS.copy()
    rows[30, 2] = np.nan
    with pytest.raises(fw.errors.InputError, match="Scenario 30 holds nan"):
        fw.Problem(fw.losses.Linear(), BALL, fw.Shards(rows))
    with pytest.raises(ZeroDivisionError):
        fw.solve(fw.Problem(smooth(lambda batch: 1 / 0), BALL, fw.Shards(ROWS)), engine="embedded")
    slow = fw.Problem(smooth(lambda batch: time.sleep(0.1)), BALL, fw.Shards(ROWS))
    assert fw.solve(slow, engine="embedded", time_limit=0.3).status == "time_limit"


def test_shards_of_frames_are_matched_by_name_and_follow_the_edges(client):
    trees = fw.sets.SpanningTrees(nx.Graph([("a", "b"), ("a", "c"), ("b", "c"), ("c", "d")]))
    frame = pd.DataFrame(ROWS, columns=["a-b", "a-c", "b-c", "c-d"]).assign(day=range(41), place="here")
    parts = [frame.iloc[:10, ::-1], frame.iloc[:0], frame.iloc[10:30], frame.iloc[30:, [2, 5, 0, 4, 3, 1]]]
    problem, z = fw.Problem(fw.losses.Linear(), trees, fw.Shards(client.scatter(parts))), np.arange(4)
    assert problem.columns == ("a-b", "a-c", "b-c", "c-d")
    assert problem.losses(z) == pytest.approx(ROWS @ z)
    assert problem.on(np.array([3, 12, 40])).losses(z) == pytest.approx(ROWS[[3, 12, 40]] @ z)


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ("abe", "Part 1 of the scenarios has no column 'c'"),
        ("ab", "Part 1 of the scenarios has no column 'c'"),
        ("cbad", "Part 0 of the scenarios has no column 'd'"),
        ("", "only one names its columns"),
    ],
)
def test_shards_whose_columns_do_not_match_are_refused(client, columns, message):
    other = pd.DataFrame(ROWS[:, : len(columns)], columns=list(columns)) if columns else ROWS[:, :3]
    with pytest.raises(fw.errors.InputError, match=message):
        fw.Shards(client.scatter([pd.DataFrame(ROWS[:, :3], columns=list("abc")), other], hash=False))


def test_a_dask_frame_stays_on_the_workers_and_labels_the_decision(client, monkeypatch):
    frame, z = pd.DataFrame(ROWS, columns=list("wxyz")), np.arange(4)
    spread = dd.from_pandas(frame, npartitions=3)
    monkeypatch.setattr(type(spread), "compute", lambda *given, **more: pytest.fail("It was fetched."))
    problem = fw.Problem(fw.losses.Linear(), fw.sets.Simplex(4), spread)
    result = fw.solve(problem, engine="embedded", held_out=False)
    assert (result.labels, result.objective) == (tuple("wxyz"), pytest.approx(ROWS.mean(axis=0).min()))
    assert problem.losses(z, fw.Shards(frame[list("zxwy")])) == pytest.approx(ROWS @ z)

    sites = fw.models.Facilities(
        opening=[1, 2], serving=np.ones((2, 4)), demand=np.ones(4), capacity=[99, 200]
    )
    demands = 30 + ROWS / 100
    covering = sites.problem(dd.from_pandas(pd.DataFrame(demands), npartitions=2))
    assert covering.feasible.minimize([1, 2]).tolist() == [0, 1]


def blocked_until(release):
    """A function that returns only once the file `release` exists, and leaves a file when it starts and ends."""

    def block(*given):
        release.with_name("started").touch()
        deadline = time.monotonic() + 60
        while not release.exists() and time.monotonic() < deadline:
            time.sleep(0.01)
        release.with_name("ended").touch()

    return block


@pytest.fixture
def release(tmp_path):
    yield tmp_path / "release"
    (tmp_path / "release").touch()


def interrupt_once_started(release):
    def interrupt():
        while not release.exists():
            if release.with_name("started").exists():
                return signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
            time.sleep(0.01)

    threading.Thread(target=interrupt).start()


@pytest.mark.parametrize("call", ["oracle", "losses"])
def test_the_time_limit_ends_a_call_that_the_workers_have_not_answered(client, release, call):
    problem = fw.Problem(smooth(blocked_until(release)), BALL, fw.Shards(ROWS))
    ask = problem.oracle() if call == "oracle" else problem.losses
    with Clock(0.2).run(), pytest.raises(Stop):
        ask(np.ones(4))
    assert not release.with_name("ended").exists()


def test_ctrl_c_ends_a_call_that_the_workers_have_not_answered(client, release):
    problem = fw.Problem(smooth(blocked_until(release)), BALL, fw.Shards(ROWS))
    interrupt_once_started(release)
    with pytest.raises(KeyboardInterrupt):
        problem.losses(np.ones(4))
    assert not release.with_name("ended").exists()


@pytest.mark.parametrize("limit", [0.1, None])
def test_code_on_a_worker_stops_at_the_time_limit_and_after_ctrl_c(client, release, limit):
    def until_stopped(rows):
        release.with_name("started").touch()
        for _ in range(6000):
            check_time()
            time.sleep(0.01)

    shards = fw.Shards(ROWS)
    if limit is None:
        interrupt_once_started(release)
    with Clock(limit).run(), pytest.raises(Stop if limit else KeyboardInterrupt):
        shards.run(until_stopped, ())
    with Clock(30).run():  # workers that had not stopped would be busy for a minute
        assert sum(shards.run(len, ())) == len(ROWS)


@pytest.mark.parametrize("backend", ["loky", "threading", "multiprocessing", "dask"])
def test_every_joblib_back_end_gives_the_serial_answer(client, backend):
    problem = fw.Problem(smooth(), BALL, ROWS, fw.KullbackLeibler("auto"))
    serial = fw.solve(problem, engine="embedded")
    with joblib.parallel_config(backend=backend):
        spread = fw.solve(problem, engine="embedded", workers=2)
    assert (spread.held_out.losses == serial.held_out.losses).all()
    assert (spread.decision == serial.decision).all()


@pytest.mark.parametrize("backend", ["loky", "threading", "multiprocessing", "dask"])
@pytest.mark.parametrize("status", ["time_limit", "interrupted"])
def test_jobs_that_do_not_answer_are_given_up_on_every_back_end(client, release, backend, status):
    workers = Workers(2, progress=False)
    if status == "interrupted":
        interrupt_once_started(release)
    with joblib.parallel_config(backend=backend), Clock(0.3 if status == "time_limit" else None).run():
        done = workers.map("waiting", blocked_until(release), 3, lambda job: (), local=True)
    assert (done, workers.stopped) == ({}, status)
    assert not release.with_name("ended").exists()


@pytest.mark.parametrize("source", ["pinned", "derived", "scattered"])
def test_a_part_that_left_with_its_worker_is_named(client, source):
    async def start():
        return await Worker(client.scheduler.address, host="127.0.0.1", nthreads=1, dashboard_address=None)

    staying, leaving = min(client.nthreads()), client.sync(start)
    if source == "scattered":
        part = client.scatter(ROWS[20:], workers=leaving.address, hash=False)
    else:
        part = client.submit(np.copy, ROWS[20:], workers=leaving.address, pure=False)
    if source == "derived":
        part = client.submit(np.negative, part, workers=leaving.address, allow_other_workers=True)
    wait(part)
    shards = fw.Shards([client.submit(np.copy, ROWS[:20], workers=staying, pure=False), part])
    problem = fw.Problem(smooth(), BALL, shards)
    client.sync(leaving.close)
    reason = "was lost" if source == "scattered" else f"is pinned to worker {leaving.address}"
    with pytest.raises(fw.errors.InputError, match=rf"Part 1 of the scenarios \({part.key}\) {reason}"):
        fw.solve(problem, engine="embedded")


def test_a_killed_worker_loses_no_shard(client, tmp_path):
    loss = smooth(dies_once(tmp_path / "killed", after=10))
    serial, sharded = (
        fw.solve(fw.Problem(loss, BALL, rows), engine="embedded") for rows in (ROWS, fw.Shards(ROWS))
    )
    assert (tmp_path / "killed").exists()
    assert (sharded.status, sharded.objective) == ("optimal", pytest.approx(serial.objective, rel=1e-9))


def test_a_killed_worker_loses_no_fold(client, tmp_path):
    client.wait_for_workers(2)
    problem = fw.Problem(
        smooth(dies_once(tmp_path / "killed", after=300)), BALL, ROWS, fw.Wasserstein("auto")
    )
    serial = fw.solve(problem, engine="embedded")
    with joblib.parallel_config(backend="dask"):
        spread = fw.solve(problem, engine="embedded")
    assert (tmp_path / "killed").exists()
    assert (spread.held_out.losses == serial.held_out.losses).all()


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("loss", [smooth(), fw.losses.Linear()], ids=["custom", "linear"])
def test_a_mini_batch_of_shards_reads_its_share_of_each_part_without_bias(client, loss, weighted):
    rows = np.random.default_rng(0).standard_normal((600, 4)) + np.repeat([0, 3, -2], 200)[:, None]
    weights, z = np.linspace(0.1, 2, 600) if weighted else None, np.array([0.5, 0.1, -0.2, 0.3])
    problem = fw.Problem(loss, BALL, fw.Shards(rows, parts=3), weights=weights)
    oracle, whole = problem.oracle(batch_size=90, seed=0), problem.oracle()(z)
    values = [oracle(z).value for _ in range(12)]
    assert 0 < np.std(values) < 0.15
    assert np.mean(values) == pytest.approx(whole.value, abs=3 * np.std(values) / 12**0.5)


def test_the_workers_keep_their_maximisers_between_calls(client):
    rows, ball = np.random.default_rng(0).standard_normal((4000, 4)), fw.Wasserstein(0.2)

    def grad_xi(z, batch):
        worker = get_worker()
        worker.rows_read = getattr(worker, "rows_read", 0) + len(batch)
        return -z / (1 + np.exp(batch @ z))[:, None]

    def rows_read():
        return sum(client.run(lambda dask_worker: vars(dask_worker).pop("rows_read", 0)).values())

    loss = smooth()
    counted = fw.losses.Custom(loss.value, loss.grad_z, grad_xi)
    sharded, local = (
        fw.Problem(*each, ball).oracle() for each in ((counted, BALL, fw.Shards(rows)), (loss, BALL, rows))
    )
    sharded([1, 0.5, -0.2, 0.3])
    first, z = rows_read(), [1.001, 0.5, -0.2, 0.3]
    assert sharded(z).grad_z == pytest.approx(local(z).grad_z, abs=1e-7)
    assert rows_read() < 2.2 * len(rows) < first


def test_many_sharded_scenarios_are_subsampled_where_they_lie(client):
    rows = np.random.default_rng(0).standard_normal((9000, 4)) + 0.2
    sharded, local = (
        fw.solve(fw.Problem(smooth(), BALL, each), engine="embedded") for each in (fw.Shards(rows), rows)
    )
    assert sharded.method == "variance_reduced"
    assert sharded.objective == pytest.approx(local.objective, rel=2e-6)
