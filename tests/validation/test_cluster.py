import os
import pickle
import time

import dask.array as da
import joblib
import numpy as np
import pytest
from conic import some_loss
from distributed import Client, LocalCluster
from support import SITES, correlated

import pyfw_wdro as fw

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
    assert sharded.geometry.metric.name == "mahalanobis"
    assert sharded.oracle()(z).value == pytest.approx(serial.oracle()(z).value, rel=1e-9)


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
    private = fw.Problem(fw.losses.Squared(), fw.sets.Space(5), rows).losses(sharded.decision)
    assert any(loss.tobytes() in sent for loss in private) == isinstance(ambiguity, fw.KullbackLeibler)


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
