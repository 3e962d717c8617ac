"""Scenario weights in `Problem`, the folds, the comparison, the worst case and the report."""

from dataclasses import fields, is_dataclass

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from support import correlated

import pyfw_wdro as fw
from pyfw_wdro.losses import Linear, MeanCVaR
from pyfw_wdro.scenarios.table import Table
from pyfw_wdro.validation.measures import quantiles, standard_error

SIMPLEX = fw.sets.Simplex(4)
COSTS = correlated(np.random.default_rng(0), 30, 4)
COUNTS = np.random.default_rng(1).integers(1, 5, 30)
SPARSE = np.where(np.arange(30) % 4 == 1, 0, COUNTS)
PRESENT = np.flatnonzero(SPARSE)
BALL = fw.Wasserstein(1.0, metric=[1, 2, 3, 4])
QUICK = {"engine": "embedded"}


def plain(value):
    """Every number and word of a record, at any depth, except the timings and the line on what was read."""
    if is_dataclass(value):
        value = {each.name: getattr(value, each.name) for each in fields(value)}
    if isinstance(value, dict):
        return [
            leaf for name, item in value.items() if name not in ("seconds", "reading") for leaf in plain(item)
        ]
    if isinstance(value, tuple | list | np.ndarray):
        return [leaf for item in value for leaf in plain(item)]
    return [value]


def lowest_cvar(values, level):
    """Rockafellar and Uryasev's minimum, by trying every value as the threshold."""
    return min(each + np.maximum(values - each, 0).mean() / (1 - level) for each in values)


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        ([1, 2], r"shape \(2,\); expected one for each of 3"),
        ([[1, 2, 3]], "shape"),
        (1.0, "shape"),
        ([1, -2, 3], "-2 for scenario 1; a weight cannot be negative"),
        ([1, 2, np.nan], "nan for scenario 2"),
        (pd.Series([1, None, 3], dtype="Int64"), "nan for scenario 1"),
        ([np.inf, 2, 3], "inf for scenario 0"),
        ([0, 0, 0], "Every number in weights is zero"),
        ([1e308, 1e308, 1], "overflows"),
        (["a", "b", "c"], "real numbers"),
    ],
)
def test_bad_weights_are_refused(weights, message):
    with pytest.raises(fw.errors.InputError, match=message):
        fw.Problem(Linear(), SIMPLEX, COSTS[:3], weights=weights)


def test_weights_are_copied():
    weights = COUNTS.astype(float)
    problem = fw.Problem(Linear(), SIMPLEX, COSTS, weights=weights)
    weights[:] = 1
    assert problem.on(slice(9)).mean_losses(np.eye(4)[0]) == pytest.approx(
        [np.average(COSTS[:9, 0], weights=COUNTS[:9])]
    )


def test_a_series_is_matched_to_a_frame_by_its_labels():
    frame = pd.DataFrame(COSTS[:3], index=list("abc"))
    problem = fw.Problem(Linear(), SIMPLEX, frame, weights=pd.Series({"c": 3, "a": 1, "b": 0}))
    assert problem.weights.tolist() == [1, 0, 3]
    for labels, message in (("ab", "no entry.*'c'"), ("abcd", "'d', which labels no"), ("aab", "repeated")):
        with pytest.raises(fw.errors.InputError, match=message):
            fw.Problem(Linear(), SIMPLEX, frame, weights=pd.Series(1.0, list(labels)))


@pytest.mark.parametrize(
    "radius", ["auto", fw.CrossValidation(shuffle=True, tail=0.8), fw.Confidence(0.7, resamples=10)]
)
def test_the_scale_of_the_weights_changes_nothing_and_equal_weights_are_none(radius):
    def compared(weights):
        problem = fw.Problem(Linear(), fw.sets.ChooseK(4, 2), COSTS, fw.Wasserstein(radius), weights=weights)
        found = fw.compare(problem, shifts=[1], **QUICK)
        return plain([found.robust.objective, found.robust.held_out, found.differences, found.verdict])

    np.testing.assert_equal(compared(np.full(30, 0.1)), compared(None))
    for tiny, whole in zip(compared(COUNTS * 1e-200 / 3), compared(COUNTS), strict=True):
        assert tiny == (pytest.approx(whole) if isinstance(whole, float) else whole)


@pytest.mark.parametrize(
    "ambiguity",
    [
        lambda rows: fw.Wasserstein("auto", support=(-5, 9)),
        lambda rows: fw.Wasserstein(fw.Confidence(0.7, resamples=10)),
        lambda rows: fw.Superquantile("auto", (np.arange(30) % 3)[rows]),
    ],
)
def test_rows_of_weight_zero_are_as_if_absent(ambiguity):
    wild, order = np.where(SPARSE[:, None] > 0, COSTS, 1e9), np.random.default_rng(2).permutation(30)
    newest_last = np.argsort(np.argsort(order)[PRESENT])
    whole = fw.Problem(Linear(), SIMPLEX, Table(wild, order=order), ambiguity(slice(None)), weights=SPARSE)
    cut = fw.Problem(
        Linear(),
        SIMPLEX,
        Table(COSTS[PRESENT], order=newest_last),
        ambiguity(PRESENT),
        weights=SPARSE[PRESENT],
    )
    found = [fw.compare(each, shifts=[1], **QUICK) for each in (whole, cut)]
    np.testing.assert_equal(*map(plain, found))
    worst = [fw.worst_case(each, found[0].robust) for each in (whole, cut)]
    assert worst[0].origins.tolist() == PRESENT[worst[1].origins].tolist()


def test_losses_rows_and_messages_count_the_users_rows():
    rows, z = COSTS.copy(), np.full(4, 0.25)
    rows[1, 2] = np.nan
    problem = fw.Problem(Linear(), SIMPLEX, rows, BALL, weights=SPARSE)
    np.testing.assert_allclose(problem.losses(z), rows @ z)
    part = problem.at(2).on(np.array([4, 5, 6]))
    assert part.losses(z) == pytest.approx(rows[4:7] @ z)
    assert part.mean_losses(z) == pytest.approx([np.average(rows[4:7] @ z, weights=SPARSE[4:7])])
    with pytest.raises(fw.errors.InputError, match="Every number in weights is zero"):
        problem.on(np.array([1, 5]))
    rows[7, 0] = 99
    with pytest.raises(fw.errors.InputError, match="Scenario 7 holds 99"):
        fw.Problem(Linear(), SIMPLEX, rows, fw.Wasserstein(1, support=(-9, 9)), weights=SPARSE)
    rows[6, 0] = np.nan
    with pytest.raises(fw.errors.InputError, match="Scenario 6 holds nan"):
        fw.Problem(Linear(), SIMPLEX, rows, weights=SPARSE)


def test_groups_must_have_a_label_for_the_rows_of_weight_zero_too():
    for count in (len(PRESENT), 31):
        with pytest.raises(fw.errors.InputError, match="groups has shape"):
            fw.Problem(Linear(), SIMPLEX, COSTS, fw.Superquantile(0.5, np.arange(count)), weights=SPARSE)


@pytest.mark.parametrize("nested", [False, True])
def test_a_chance_constraint_on_the_same_scenarios_takes_their_weights(nested):
    def solved(rows, weights):
        above = fw.losses.MaxAffine([fw.losses.Piece(matrix=1, constant=-4)])
        feasible, constraints = (
            fw.sets.Box(np.zeros(4), 1),
            [fw.constraints.Chance(above, rows, alpha=0.3, ambiguity=None)],
        )
        if nested:
            feasible, constraints = fw.sets.Constrained(feasible, constraints), []
        return fw.solve(
            fw.Problem(Linear(), feasible, rows, None, constraints, weights, "max"), **QUICK
        ).objective

    assert solved(COSTS, SPARSE) == pytest.approx(solved(COSTS.repeat(SPARSE, axis=0), None), rel=1e-5)
    assert solved(COSTS, SPARSE) != pytest.approx(solved(COSTS, None), rel=1e-3)


def test_the_expected_cost_is_that_of_folds_built_by_hand_from_repeated_rows():
    loss, choices = MeanCVaR(Linear(), 0.7, 0.5), fw.sets.ChooseK(4, 1)
    result = fw.solve(fw.Problem(loss, choices, COSTS, weights=COUNTS), held_out=True, **QUICK)
    losses = []
    for first in (15, 20, 25):
        past = COSTS[:first].repeat(COUNTS[:first], axis=0)
        best = np.argmin([each.mean() + 0.5 * lowest_cvar(each, 0.7) for each in past.T])
        losses += COSTS[first : first + 5, best].repeat(COUNTS[first : first + 5]).tolist()
    assert result.expected == pytest.approx(np.mean(losses) + 0.5 * lowest_cvar(np.array(losses), 0.7))
    assert result.held_out.weights == pytest.approx(COUNTS[15:] / COUNTS[15:].sum())
    assert (
        f"by their weights (mean + 0.5 × CVaR 0.7; the mean alone is {np.mean(losses):.5g})"
        in result.summary()
    )


def test_the_figures_of_a_comparison_and_a_worst_case_are_those_of_repeated_rows():
    problem, repeated = (
        fw.Problem(Linear(), SIMPLEX, COSTS, BALL, weights=SPARSE),
        COSTS.repeat(SPARSE, axis=0),
    )
    comparison = fw.compare(problem, test=COSTS[::-1], test_weights=SPARSE[::-1], level=0.8, **QUICK)
    losses = repeated @ comparison.robust.decision
    middle = np.quantile(losses, [0.5, 0.8], method="averaged_inverted_cdf")
    for data in ("training", "test"):
        figures = [row.robust for row in comparison.differences if row.data == data]
        assert figures == pytest.approx([losses.mean(), *middle, lowest_cvar(losses, 0.8)])
    shifted = comparison.differences[-4]
    assert shifted.robust == pytest.approx(
        comparison.losses[shifted.data][1] @ comparison.weights[shifted.data]
    )
    worst = [
        fw.worst_case(each, comparison.robust)
        for each in (problem, fw.Problem(Linear(), SIMPLEX, repeated, BALL))
    ]
    assert worst[0].weights @ worst[0].losses == pytest.approx(worst[1].objective)
    assert [(move.shift, move.harm) for move in worst[0].moves] == [
        pytest.approx((move.shift, move.harm)) for move in worst[1].moves
    ]
    with pytest.raises(fw.errors.InputError, match="need test"):
        fw.compare(problem, test_weights=COUNTS)


@pytest.mark.parametrize("scale", [1, 0.1, 1e-7 / 3])
def test_weighted_quantiles_are_those_of_repeated_values_at_ties_too(scale):
    values, counts, levels = np.array([4.0, 1, 3, 2]), np.array([2, 1, 3, 2]), np.arange(8) / 8
    expected = np.quantile(values.repeat(counts), levels, method="averaged_inverted_cdf")
    assert quantiles(values, levels, scale * counts).tolist() == expected.tolist()


def test_the_standard_error_matches_the_spread_of_weighted_means():
    values, weights = np.random.default_rng(3).standard_normal((4000, 60)), 0.7 ** np.arange(60)
    errors = standard_error(values, False, weights)
    assert np.sqrt(np.mean(errors**2)) == pytest.approx(
        np.average(values, axis=1, weights=weights).std(), rel=0.04
    )
    assert standard_error(np.array([0.0, 2.0]), False, np.array([1, 1e-30])) == pytest.approx(2**0.5)


def test_intervals_are_as_wide_as_the_rows_that_count():
    rows, decisions = np.random.default_rng(4).normal([1, 1.1], [1, 0.1], (400, 2)), fw.sets.ChooseK(2, 1)

    def width(rows, weights):
        problem = fw.Problem(Linear(), decisions, rows, fw.Wasserstein(2), weights=weights)
        row = fw.compare(problem, shifts=(), **QUICK).differences[0]
        return row.high - row.low

    heavy = np.arange(400) % 10 == 0
    assert width(rows, np.where(heavy, 1, 1e-6)) == pytest.approx(
        3.92 * np.diff(rows[heavy]).std() / 40**0.5, rel=0.25
    )


def test_a_shift_of_many_rows_does_not_miss_a_heavy_one():
    rows, weights = np.random.default_rng(5).uniform(1, 2, (5000, 4)), np.ones(5000)
    rows[1], weights[1] = 100, 5000
    comparison = fw.compare(fw.Problem(Linear(), SIMPLEX, rows, weights=weights), shifts=[1e-9], **QUICK)
    assert comparison.differences[-4].erm == pytest.approx(comparison.differences[0].erm, rel=1e-3)


def test_weights_too_uneven_to_choose_a_radius_say_so():
    weights = np.where(np.isin(np.arange(30), [0, 1, 26, 27, 28, 29]), 1, 1e-9)
    result = fw.solve(fw.Problem(Linear(), SIMPLEX, COSTS, fw.Wasserstein("auto"), weights=weights), **QUICK)
    assert (result.radius, result.held_out) == (1, None)
    assert "weights are too uneven" in result.notes[0]
    with pytest.raises(fw.errors.InputError, match="count as only 6"):
        fw.solve(
            fw.Problem(Linear(), SIMPLEX, COSTS, fw.Wasserstein(fw.Confidence()), weights=weights), **QUICK
        )


def test_confidence_draws_again_a_sample_that_misses_the_heavy_rows():
    weights = np.where(np.arange(30) % 3 == 0, 1, 1e-9)
    ball = fw.Wasserstein(fw.Confidence(shuffle=True))
    assert fw.solve(fw.Problem(Linear(), SIMPLEX, COSTS, ball, weights=weights), **QUICK).radius > 0


def test_a_histogram_the_plan_and_the_page_show_the_weights(tmp_path):
    ax = fw.plots.losses({"ours": [0.0, 1, 2, 50]}, Figure().add_subplot(), weights=[4, 1, 1, 0])
    assert set(ax.patches[0].get_xy()[:, 1]) == {0, 0.5, 2}
    assert ax.patches[0].get_xy()[:, 0].max() == 2
    problem = fw.Problem(Linear(), SIMPLEX, COSTS, BALL, weights=SPARSE)
    size = f"{SPARSE.sum() ** 2 / (SPARSE @ SPARSE):.3g}"
    assert f"22 weighted scenarios (effective sample size {size})" in fw.explain(problem)
    fw.write_report(tmp_path / "page.html", problem, fw.compare(problem, shifts=(), **QUICK))
    page = (tmp_path / "page.html").read_text(encoding="utf-8")
    assert "The scenarios are weighted" in page
    assert f"effective sample size of {size}. 8 scenario(s) of weight 0" in page
