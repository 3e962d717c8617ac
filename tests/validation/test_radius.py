import gc
import os
import pickle
import time
import weakref

import joblib
import networkx as nx
import numpy as np
import pandas as pd
import pytest
from support import correlated, linear_as_custom

import pyfw_wdro as fw

LINEAR, TWO = fw.losses.Linear(), fw.sets.ChooseK(2, 1)


def trees(radius, count=40, seed=0, **ball):
    costs = correlated(np.random.default_rng(seed), count, 10)
    return fw.Problem(
        LINEAR, fw.sets.SpanningTrees(nx.complete_graph(5)), costs, fw.Wasserstein(radius, **ball)
    )


def erratic_but_cheaper(radius):
    rows = np.column_stack([np.full(600, 1.0), 0.5 + np.random.default_rng(0).standard_normal(600)])
    return fw.Problem(LINEAR, TWO, rows, fw.Wasserstein(radius))


def test_auto_gives_the_answer_of_the_radius_that_it_chose(engine):
    problem = trees("auto")
    result = fw.solve(problem, engine=engine)
    fixed = fw.solve(trees(result.radius), engine=engine)
    assert (result.decision == fixed.decision).all()
    assert result.objective == pytest.approx(fixed.objective)
    assert result.held_out.radii[0] == 0
    assert problem.at(result.radius).oracle()(result.decision).value == pytest.approx(result.objective)


def test_held_out_losses_come_from_solves_on_earlier_rows_alone():
    problem = trees("auto", count=24)
    found = fw.solve(problem, engine="embedded").held_out
    for radius, losses in zip(found.radii, found.losses, strict=True):
        expected = []
        for end in (12, 16, 20):
            earlier = fw.Problem(LINEAR, problem.feasible, problem.scenarios[:end], fw.Wasserstein(radius))
            expected += [problem.scenarios[end : end + 4] @ fw.solve(earlier, engine="embedded").decision]
        assert losses == pytest.approx(np.concatenate(expected))
    assert found.costs == pytest.approx(found.losses.mean(axis=1))


def test_the_data_can_overrule_the_default_radius_either_way():
    assert fw.solve(erratic_but_cheaper("auto"), engine="embedded").decision.tolist() == [0, 1]
    tail = fw.solve(erratic_but_cheaper(fw.CrossValidation(tail=0.9)), engine="embedded")
    assert (tail.decision.tolist(), tail.radius) == ([1, 0], 1)
    # The second column is cheap by two deviations, and turns expensive later. Only a large radius avoids it.
    rows = np.random.default_rng(0).normal([10, 8], [0.01, 1], (60, 2))
    rows[30:, 1] += 5
    found = fw.solve(
        fw.Problem(LINEAR, TWO, rows, fw.Wasserstein(fw.CrossValidation(folds=1))), engine="embedded"
    )
    assert (found.radius, found.held_out.radii[-1]) == (3, 30)


def test_a_lucky_radius_does_not_displace_the_default():
    chosen = [fw.solve(trees("auto", seed=seed), engine="embedded") for seed in range(12)]
    lucky = [result.held_out.radii[result.held_out.costs.argmin()] for result in chosen]
    assert sum(result.radius == 1 for result in chosen) > max(8, lucky.count(1))


def test_units_change_nothing_under_the_identity_metric_too():
    problem = trees("auto", metric="identity")
    large = fw.Problem(LINEAR, fw.sets.Simplex(10), 1000 * problem.scenarios, problem.ambiguity)
    small = fw.Problem(LINEAR, fw.sets.Simplex(10), problem.scenarios, problem.ambiguity)
    large, small = (fw.solve(each, engine="embedded") for each in (large, small))
    assert large.radius == pytest.approx(1000 * small.radius)
    assert large.decision == pytest.approx(small.decision, abs=1e-3)


def test_newest_first_dates_are_folded_in_time_order():
    frame = pd.DataFrame(trees(1).scenarios, pd.date_range("2026-01-01", periods=40))
    first, second = (
        fw.solve(fw.Problem(LINEAR, fw.sets.ChooseK(10, 3), rows, fw.Wasserstein("auto")), engine="embedded")
        for rows in (frame, frame[::-1])
    )
    assert first.held_out.losses == pytest.approx(second.held_out.losses)


def test_shuffled_folds_score_every_row_once():
    problem = erratic_but_cheaper(fw.CrossValidation(shuffle=True, folds=4))
    found = fw.solve(problem, engine="embedded").held_out
    assert np.sort(found.losses[0]) == pytest.approx(np.sort(problem.scenarios[:, 1]))


def test_a_summary_with_folds_gives_the_cost_to_expect_and_says_when_it_is_higher():
    rising = trees(1).scenarios + np.arange(40)[:, None] ** 2 / 20
    problem = fw.Problem(LINEAR, fw.sets.Simplex(10), rising, fw.Wasserstein(0.1))
    result = fw.solve(problem, engine="embedded", held_out=True)
    assert result.expected > result.objective
    assert "higher than the objective" in result.summary()
    assert "higher" not in (text := fw.solve(trees(3), engine="embedded", held_out=True).summary())
    assert "on 20 held-out scenarios" in text


@pytest.mark.parametrize("radius", [0, 1])
def test_a_summary_without_folds_says_how_to_get_the_cost_to_expect(radius):
    result = fw.solve(trees(radius), engine="embedded")
    assert (result.expected, result.held_out) == (None, None)
    assert "held_out=True" in result.summary()


@pytest.mark.parametrize("held_out", [None, True])
def test_reading_saving_or_pickling_a_result_solves_nothing(held_out, tmp_path):
    sizes = []

    def value(z, batch):
        sizes.append(len(batch))
        return batch @ z

    problem = fw.Problem(
        fw.losses.Custom(value, lambda z, batch: batch), fw.sets.Simplex(10), trees(0).scenarios
    )
    result = fw.solve(problem, engine="embedded", held_out=held_out)
    assert (20 in sizes) == bool(held_out)
    sizes.clear()
    result.save(tmp_path / "result.json")
    assert pickle.loads(pickle.dumps(result)).summary() == result.summary()
    assert sizes == []


@pytest.mark.parametrize(("radius", "held_out"), [(1, None), (1, True), ("auto", None)])
def test_a_result_outlives_the_arrays_that_it_was_solved_from(radius, held_out):
    rows, start = trees(0).scenarios, fw.ActiveSet(np.ones(1), np.array([0]), np.ones((1, 1)), (10,))
    problem = fw.Problem(LINEAR, fw.sets.Simplex(10), rows, fw.Wasserstein(radius))
    result = fw.solve(problem, engine="embedded", held_out=held_out, start=start, max_iterations=1)
    before, references = pickle.dumps(result), [weakref.ref(each) for each in (problem, rows)]
    for array in (rows, start.weights, start.entries):
        array *= 100
    assert pickle.dumps(result) == before
    del problem, rows
    gc.collect()
    assert [reference() for reference in references] == [None, None]


def test_too_few_scenarios_say_so():
    assert "takes 10 scenarios" in fw.solve(trees("auto", count=7), engine="embedded").summary()
    with pytest.raises(fw.errors.InputError, match="takes 10"):
        fw.solve(trees(fw.Confidence(), count=7))
    with pytest.raises(fw.errors.InputError, match=r"problem\.at"):
        trees("auto").oracle()


@pytest.mark.parametrize(("level", "quantile"), [(0.8, 0.8416), (0.95, 1.6449)])
def test_for_one_decision_confidence_is_the_textbook_bound_with_its_margin(level, quantile):
    rows = np.random.default_rng(0).standard_normal((400, 1))
    ball = fw.Wasserstein(fw.Confidence(level, resamples=300, shuffle=True))
    result = fw.solve(fw.Problem(LINEAR, fw.sets.Simplex(1), rows, ball), engine="embedded")
    assert result.radius == pytest.approx(quantile / np.sqrt(0.8 * 400), rel=0.2)


def test_confidence_grows_to_cover_a_drift():
    rows = np.random.default_rng(0).standard_normal((200, 1)) + 4.0 * (np.arange(200)[:, None] >= 100)
    result = fw.solve(
        fw.Problem(LINEAR, fw.sets.Simplex(1), rows, fw.Wasserstein(fw.Confidence())), engine="embedded"
    )
    assert result.objective >= 4


def slow(hook):
    def value(z, batch):
        hook(batch)
        return batch @ z

    loss = linear_as_custom()
    loss = fw.losses.Custom(value, loss.grad_z, loss.grad_xi, convex=True)
    return fw.Problem(loss, fw.sets.Simplex(10), trees(0).scenarios, fw.Wasserstein("auto"))


def test_a_stop_while_the_radius_is_chosen_still_gives_a_decision():
    def interrupt(batch):
        if len(batch) == 7 and (batch == trees(0).scenarios[33:]).all():  # the last fold is being scored
            raise KeyboardInterrupt

    stopped = fw.solve(slow(interrupt), engine="embedded")
    limited = fw.solve(slow(lambda batch: time.sleep(0.005)), engine="embedded", time_limit=0.3)
    assert (stopped.status, limited.status) == ("interrupted", "time_limit")
    best = fw.solve(slow(len).at(1), engine="embedded")
    assert stopped.objective == pytest.approx(best.objective, rel=1e-3)
    for result in (stopped, limited):
        assert result.decision.sum() == pytest.approx(1)
        assert "cut short" in result.summary()


def test_workers_give_the_serial_answer_even_if_one_is_killed(tmp_path):
    parent, mark = os.getpid(), tmp_path / "killed"

    def die_once(batch):
        if os.getpid() != parent and not mark.exists():
            mark.touch()
            os._exit(1)

    serial = fw.solve(slow(die_once), engine="embedded")
    with joblib.parallel_config(n_jobs=2):
        spread = fw.solve(slow(die_once), engine="embedded")
    assert mark.exists()
    assert (spread.held_out.losses == serial.held_out.losses).all()
    assert (spread.decision == serial.decision).all()


def test_restarts_escape_a_local_minimum_on_any_number_of_workers():
    wavy = fw.losses.Custom(
        lambda z, batch: np.cos(9 * z[0]) - 0.3 * z[0] + 0 * batch[:, 0],
        lambda z, batch: -9 * np.sin(9 * z) - 0.3 + 0 * batch,
    )
    problem = fw.Problem(wavy, fw.sets.Box([0.1], [2.0]), np.zeros((1, 1)))
    grid = np.linspace(0.1, 2, 100_000)
    serial, spread = (fw.solve(problem, engine="embedded", restarts=5, workers=count) for count in (1, 2))
    assert serial.objective == spread.objective
    assert spread.objective < fw.solve(problem, engine="embedded").objective
    assert spread.objective == pytest.approx((np.cos(9 * grid) - 0.3 * grid).min(), abs=1e-6)
