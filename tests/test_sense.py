"""Maximising `f` mirrors minimising `−f`, in every field, plot and sentence."""

import html
import math
import re
from dataclasses import fields, is_dataclass
from functools import cache

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from support import all_trees, correlated

import pyfw_wdro as fw
from pyfw_wdro.losses import Custom, Linear, MeanCVaR, Quadratic

GRAPH = nx.complete_graph(4)
TREES = fw.sets.SpanningTrees(GRAPH)
GAINS = correlated(np.random.default_rng(0), 24, 6)
PAIRS = np.random.default_rng(1).gamma(2, 1, (24, 6, 6))
WEIGHTS = np.random.default_rng(2).integers(0, 4, 24)
QUICK = {"engine": "embedded"}


def utility(sign):
    """The concave gain `−exp(−ξᵀz/4)`, or for `sign=−1` its negative."""
    return Custom(
        lambda z, batch: -sign * np.exp(-batch @ z / 4),
        lambda z, batch: sign * np.exp(-batch @ z / 4)[:, None] * batch / 4,
        **{"concave" if sign > 0 else "convex": True},
    )


# The gain, the set, the scenarios, the ambiguity set and the weights.
CASES = {
    "tree": (Linear(), TREES, GAINS, fw.Wasserstein(2), None),
    "weighted tree": (Linear(), TREES, GAINS, fw.Wasserstein("auto"), WEIGHTS),
    "erm": (Linear(), fw.sets.ChooseK(6, 2), GAINS, None, None),
    "confidence": (
        Linear(),
        fw.sets.Simplex(6),
        GAINS,
        fw.Wasserstein(fw.Confidence(0.7, resamples=10)),
        None,
    ),
    "quadratic": (Quadratic(), TREES, PAIRS, fw.Wasserstein(1), None),
    "tail": (MeanCVaR(Linear(), 0.8), fw.sets.Simplex(6), GAINS, fw.Wasserstein(0.5, order=1), WEIGHTS),
    "kl": (MeanCVaR(Linear(), 0.8), fw.sets.ChooseK(6, 2), GAINS, fw.KullbackLeibler(0.2), None),
    "order inf": (MeanCVaR(Linear(), 0.8), TREES, GAINS, fw.Wasserstein(0.5, order=np.inf), WEIGHTS),
    "moments": (Linear(), fw.sets.Simplex(6), GAINS, fw.Moments(0.5), None),
    "concave": (utility(1), fw.sets.Simplex(6), GAINS, fw.ChiSquared(0.5), WEIGHTS),
}
FLIPPED = {
    *("objective", "empirical", "smoothed", "value", "bound"),
    *("objectives", "fitted", "costs", "losses", "erm", "robust"),
}
SWAPPED = {"lower_bound": "upper_bound", "upper_bound": "lower_bound", "low": "high", "high": "low"}
WORDS = {
    "gains": "costs|losses",
    "gain": "cost|loss",
    "Gains": "Losses",
    "upper": "lower",
    "lower": "higher",
    "higher": "lower",
    "quantile 0.1": "quantile 0.9",
    "quantile 0.2": "quantile 0.8",
}
NUMBER = r"[-+−]?\d[\d,]*(?:\.\d+)?(?:e[-+]\d+)?"
every_case = pytest.mark.parametrize("case", CASES)


def negates_scenarios(case):
    return not isinstance(CASES[case][0], Custom)


@cache
def problems(case):
    """The maximisation, and the same problem as a user would write it without `sense`."""
    gain, feasible, rows, ambiguity, weights = CASES[case]
    loss, costs = (gain, -rows) if negates_scenarios(case) else (utility(-1), rows)
    return (
        fw.Problem(gain, feasible, rows, ambiguity, weights=weights, sense="max"),
        fw.Problem(loss, feasible, costs, ambiguity, weights=weights),
    )


@cache
def comparisons(case):
    return [
        fw.compare(each, fw.solve(each, held_out=True, **QUICK), test=each.scenarios[:9], **QUICK)
        for each in problems(case)
    ]


def assert_mirrored(high, low, flipped=FLIPPED, flip=False):
    """Walks every field. Those named in `flipped` or `SWAPPED` change sign, and all other numbers are equal."""
    if is_dataclass(high):
        for name in (each.name for each in fields(high)):
            if name == "sense":
                assert (high.sense, low.sense) == ("max", "min")
            elif name == "interval" and high.interval is not None:
                assert_mirrored(high.interval, low.interval[::-1], flip=True)
            elif name != "seconds":
                flip = name in flipped or name in SWAPPED
                assert_mirrored(getattr(high, name), getattr(low, SWAPPED.get(name, name)), flipped, flip)
    elif isinstance(high, dict):
        assert high.keys() == low.keys()
        for name in high.keys() - {"seconds"}:
            assert_mirrored(high[name], low[name], flipped, flip or name in flipped)
    elif isinstance(high, tuple | list):
        for pair in zip(high, low, strict=True):
            assert_mirrored(*pair, flipped, flip)
    elif isinstance(high, str):
        assert_same_sentence(high, low)
    elif isinstance(high, float | np.ndarray):
        np.testing.assert_allclose(high, -low if flip else low, rtol=1e-9, atol=1e-12)
        assert not (flip and np.signbit(np.extract(high == 0, high)).any())
    else:
        assert high == low


def assert_same_sentence(high, low):
    """The words are those of the other sense, and the numbers have the same sizes. An interval changes ends."""
    high, low = (re.sub(r"\S+ s$", "", " ".join(text.split())) for text in (high, low))
    high = re.sub(r"(?<!from )([-+]\S+) to ([-+][^\s:]+)(?![\d.]*: a 90%)", r"\2 to \1", high)
    high = re.sub(rf"({NUMBER}) to ({NUMBER})(?=:? (?:a )?90% prediction)", r"\2 to \1", high)
    pieces = re.split(rf"(\b(?:{'|'.join(WORDS)})\b|{NUMBER})", high)
    pattern = ""
    for piece in pieces:
        if re.fullmatch(NUMBER, piece):
            pattern += "[-+−]?" + re.escape(piece.lstrip("-+−"))
        else:
            pattern += f"(?:{WORDS[piece]})" if piece in WORDS else re.escape(piece)
    assert re.fullmatch(pattern, low), (high, low)
    assert not re.search(r"\b(costs?|loss|losses|lower bound)\b|-0(?![.\d])", high), high


def assert_same_text(high, low):
    for pair in zip(high.splitlines(), low.splitlines(), strict=True):
        assert_same_sentence(*pair)


def test_the_best_tree_and_its_bound_match_enumeration():
    trees, radius = all_trees(GRAPH), 0.7
    gains = trees @ GAINS.mean(axis=0) - radius * np.sqrt(trees @ np.arange(1, 7))
    ball = fw.Wasserstein(radius, metric=np.arange(1, 7))
    result = fw.solve(fw.Problem(Linear(), TREES, GAINS, ball, sense="max"), **QUICK)
    assert result.decision.tolist() == trees[gains.argmax()].tolist()
    assert result.objective == pytest.approx(gains.max())
    assert (result.status, result.lower_bound) == ("optimal", None)
    assert result.objective <= result.upper_bound <= gains.max() * (1 + 1e-6)
    assert 0 <= result.gap <= 1e-6
    assert f"upper bound  {result.upper_bound:.8g}" in result.summary()


def test_the_tail_of_a_gain_is_its_low_end():
    problem = fw.Problem(MeanCVaR(Linear(), 0.75), fw.sets.Simplex(1), [[1.0], [2], [3], [10]], sense="max")
    comparison = fw.compare(problem, level=0.75, shifts=(), **QUICK)
    assert comparison.robust.objective == pytest.approx(4 + 1)
    figures = {row.measure: row.robust for row in comparison.differences}
    assert figures == {"mean": 4, "median": 2.5, "quantile 0.25": 1.75, "CVaR 0.75": 1}


@every_case
def test_every_field_of_the_results_and_their_comparison_is_mirrored(case):
    high, low = comparisons(case)
    assert_mirrored(high, low)
    assert high.robust.lower_bound is None
    assert_mirrored(high.robust.expected, low.robust.expected, flip=True)
    assert_mirrored(high.robust.gap, low.robust.gap)
    assert_same_text(high.robust.summary(), low.robust.summary())
    assert_same_text(high.summary(), low.summary())


@every_case
def test_the_worst_case_is_mirrored_and_keeps_the_sign_of_the_data(case):
    high, low = (
        fw.worst_case(*pair)
        for pair in zip(problems(case), (each.robust for each in comparisons(case)), strict=True)
    )
    assert_mirrored(high, low, FLIPPED | {"scenarios", "shift"} if negates_scenarios(case) else FLIPPED)
    assert_same_text(high.summary(), low.summary())
    assert problems(case)[0].losses(comparisons(case)[0].robust.decision, high.scenarios) == pytest.approx(
        high.losses
    )


@every_case
def test_the_problems_own_figures_are_gains(case):
    result = comparisons(case)[0].robust
    high, low = (each.at(result.radius) for each in problems(case))
    for figures in (
        lambda each: each.losses(result.decision),
        lambda each: each.losses(result.decision, each.scenarios[:3]),
        lambda each: each.mean_losses(result.decision),
        lambda each: each.on(slice(2, 20)).losses(result.decision),
    ):
        assert_mirrored(figures(high), figures(low), flip=True)
    found = [each.oracle(batch_size=8, seed=0)(result.relaxed) for each in (high, low)]
    assert_mirrored(*found, {"value", "grad_z", "grad_multiplier", "smoothing_error"})
    assert high.oracle()(result.decision).value == pytest.approx(result.objective)


@pytest.mark.parametrize("case", ["weighted tree", "concave"])
def test_plots_are_mirrored(case):
    def drawn(plot, comparison):
        ax = plot(comparison, Figure().add_subplot())
        texts = [
            ax.get_title(),
            ax.get_xlabel(),
            ax.get_ylabel(),
            *(each.get_text() for each in ax.get_legend().get_texts()),
        ]
        lines = [
            np.array(line.get_ydata(), float) for line in ax.lines if line.get_label() != "the radius used"
        ]
        bands = [np.unique(each.get_paths()[0].vertices[:, 1]) for each in ax.collections]
        outlines = [
            np.unique(each.get_xy() * (1 if comparison.robust.sense == "min" else [-1, 1]), axis=0)
            for each in ax.patches
        ]
        return texts, lines, bands, outlines

    for plot in (
        fw.plots.losses,
        fw.plots.price,
        fw.plots.shifts,
        lambda each, ax: fw.plots.convergence(each.robust, ax),
    ):
        high, low = (drawn(plot, each) for each in comparisons(case))
        assert high[1] or high[3]
        assert_mirrored(high[0], low[0])
        for ours, theirs in zip(
            [*high[1], *(band[::-1] for band in high[2])], [*low[1], *low[2]], strict=True
        ):
            np.testing.assert_allclose(ours, -theirs)
        assert_mirrored(high[3], low[3])


def test_the_page_is_mirrored(tmp_path):
    texts = []
    for problem, comparison in zip(problems("weighted tree"), comparisons("weighted tree"), strict=True):
        fw.write_report(tmp_path / "page.html", problem, comparison)
        body = (tmp_path / "page.html").read_text(encoding="utf-8").split("</style>")[1]
        texts.append(html.unescape(re.sub(r"<[^>]*>", " ", re.sub(r'<img alt="([^"]*)"', r"\1<", body))))
    assert_same_text(*texts)
    assert "A higher gain is better" in texts[0]


def test_the_callback_sees_gains_and_can_stop_the_solve():
    seen = [], []
    for problem, steps in zip(problems("tree"), seen, strict=True):
        fw.solve(problem, callback=steps.append, **QUICK)
    assert_mirrored(*seen)
    assert seen[0][-1].value > 0
    assert fw.solve(problems("tree")[0], callback=lambda _: False, **QUICK).status == "interrupted"


def test_the_progress_bar_shows_gains(monkeypatch, capsys):
    monkeypatch.setattr("pyfw_wdro.progress.DELAY", 0.0)
    monkeypatch.setattr("pyfw_wdro.progress._EVERY", 0.0)
    fw.solve(problems("tree")[0], progress=True, **QUICK)
    shown = [float(each) for each in re.findall(rf"(?:value|best) ({NUMBER}),? ", capsys.readouterr().err)]
    assert shown
    assert min(shown) > 0


def test_restarts_and_warm_starts_are_mirrored():
    pairs = list(zip(problems("quadratic"), comparisons("quadratic"), strict=True))
    assert_mirrored(*(fw.solve(each, restarts=3, prove=False, **QUICK) for each, _ in pairs))
    assert_mirrored(*(fw.solve(each, start=known.robust, **QUICK) for each, known in pairs))


def test_compare_solves_a_maximisation_itself_and_refuses_a_result_of_the_other_sense():
    high, low = problems("tree")
    assert_mirrored(fw.compare(high, **QUICK), fw.compare(low, **QUICK))
    for verb in (fw.compare, fw.worst_case):
        with pytest.raises(fw.errors.InputError, match="sense is 'max', not 'min'"):
            verb(high, comparisons("tree")[1].robust)


def test_explain_names_the_transform_and_plans_the_same_steps():
    high, low = (fw.explain(each, **QUICK).splitlines() for each in problems("tree"))
    assert re.match("transform +the gain is maximised", high[0])
    assert high[1:] == low


def test_a_gain_of_zero_has_no_minus_sign():
    problem = fw.Problem(Linear(), fw.sets.ChooseK(2, 1), [[0.0, -1.0]] * 10, sense="max")
    result = fw.solve(problem, held_out=True, **QUICK)
    for zero in (
        result.objective,
        result.upper_bound,
        result.empirical,
        result.expected,
        *problem.losses([1, 0]),
    ):
        assert (zero, math.copysign(1, zero)) == (0, 1)


def test_a_chance_constraint_keeps_its_own_sign():
    sizes = np.random.default_rng(3).uniform(0.2, 0.45, (24, 6))
    too_large = fw.losses.MaxAffine([fw.losses.Piece(matrix=1, constant=-1)])
    chance = fw.constraints.Chance(too_large, sizes, alpha=0.2, ambiguity=None)
    box = fw.sets.Box(np.zeros(6), 1)
    high = fw.solve(fw.Problem(Linear(), box, GAINS, None, [chance], sense="max"), **QUICK)
    assert_mirrored(high, fw.solve(fw.Problem(Linear(), box, -GAINS, None, [chance]), **QUICK))
    assert chance.worst(high.decision) == pytest.approx(0, abs=1e-5)


def test_a_maximised_weighted_result_is_saved_and_exported_whole(tmp_path):
    comparison = comparisons("weighted tree")[0]
    comparison.robust.save(tmp_path / "result.json")
    loaded = fw.load(tmp_path / "result.json")
    assert loaded.held_out.weights is not None
    assert_mirrored(loaded, comparisons("weighted tree")[1].robust)
    worst = fw.worst_case(problems("weighted tree")[0], loaded)
    fw.export(tmp_path / "worst.csv", worst)
    assert pd.read_csv(tmp_path / "worst.csv")["gain"].to_numpy() == pytest.approx(worst.losses)


def test_a_generated_shift_keeps_a_demand_from_zero_up():
    revenue = fw.losses.Facility(opening=0, serving=[[1.0, 2.0]])
    demands = np.random.default_rng(4).exponential(size=(8, 2))
    problem = fw.Problem(revenue, fw.sets.ChooseK(1, 1), demands, sense="max")
    assert fw.compare(problem, shifts=[5], **QUICK).losses["shift of 5 sd"].min() == 0


def test_an_unknown_sense_is_refused():
    with pytest.raises(fw.errors.InputError, match="Did you mean 'max'"):
        fw.Problem(Linear(), TREES, GAINS, sense="maximize")
