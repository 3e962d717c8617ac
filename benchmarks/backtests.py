"""Weights and back-tests on the public sets, all at their defaults. Arguments name the parts to run."""

import sys
import time
from collections import Counter

import numpy as np
import pandas as pd
from common import DATA, abilene, row, seattle
from real_sets import returns_of
from scipy.optimize import nnls
from sklearn.covariance import LedoitWolf

import pyfw_wdro as fw
from pyfw_wdro.scenarios.tails import cvar

AUTO = fw.Wasserstein("auto")


def against_erm(run):
    """For each policy but ERM: its mean and its CVaR, each with its change from ERM's."""
    figures = {name: np.array([each.mean(), cvar(each, run.level)]) for name, each in run.losses.items()}
    for name, own in figures.items():
        yield (
            name,
            *(f"{each:.4g} ({each / erm - 1:+.1%})" for each, erm in zip(own, figures["ERM"], strict=True)),
        )


def yaz():
    folder = DATA / "scenarios" / "yaz"
    days, demand = pd.read_csv(folder / "yaz_data.csv"), pd.read_csv(folder / "yaz_target.csv")
    demand, days = demand[days.is_closed == 0].to_numpy(float), days[days.is_closed == 0]
    loss, orders = fw.losses.Newsvendor(overage=1, underage=4), fw.sets.Box(np.zeros(7), 1000)
    row("weights", "ambiguity", "cost a day", "first solve, s", "each further day, s")
    for features, ambiguity in (None, None), (None, AUTO), (days, None), (days, AUTO):
        problem, costs, seconds = fw.Problem(loss, orders, demand[:600], ambiguity), [], []
        if features is None:
            result = fw.solve(problem)
            cost = problem.losses(result.decision, demand[600:]).mean()
            row("equal", "auto" if ambiguity else "none", f"{cost:.1f}", result.seconds, 0)
            continue
        problem = problem.weighted(fw.weights.Similar(features[:600]))
        for day in range(600, len(demand)):
            result = fw.solve(problem.for_today(features.iloc[day]))
            costs.append(problem.losses(result.decision, demand[[day]]))
            seconds.append(result.seconds)
        row(
            result.weighting,
            "auto" if ambiguity else "none",
            f"{np.mean(costs):.1f}",
            seconds[0],
            np.median(seconds),
        )


def trees():
    graph, times = seattle()
    plain = fw.Problem(fw.losses.Linear(), fw.sets.SpanningTrees(graph), times, AUTO)
    for every in 5, 30:
        run = fw.backtest(
            plain.weighted(fw.weights.Recent()), 50, every, baselines={"equal weights, auto": plain}
        )
        for cells in against_erm(run):
            row(f"every {every}", *cells)
        changes = np.add.reduceat(run.losses["policy"], run.starts) / np.add.reduceat(
            run.losses["ERM"], run.starts
        )
        print("each decision, %:", *(f"{100 * (each - 1):+.0f}" for each in changes))
        print("half-lives:", *(each.half_life for each in run.weightings), f"in {run.seconds:.0f} s")


def routes():
    routing, demands = abilene()
    # The file has no dates. Its rows are five minutes apart, so any midnight gives the same times of day.
    demands = pd.DataFrame(demands, pd.date_range("2004-03-01", periods=len(demands), freq="5min"))
    rules = [fw.weights.Recent(), fw.weights.Similar("time of day")]
    baselines = {"weights alone": routing.problem(demands, weights=rules)}
    run = fw.backtest(
        routing.problem(demands, AUTO, weights=rules), 576, 12, baselines=baselines, tolerance=1e-3, workers=2
    )
    for cells in against_erm(run):
        row(*cells)
    by_day = {name: each.reshape(-1, 288).mean(axis=1) for name, each in run.losses.items()}
    print("each day, %:", *(f"{100 * (each - 1):+.1f}" for each in by_day["policy"] / by_day["ERM"]))
    print(run.verdict, Counter(map(str, run.weightings)).most_common(3), f"in {run.seconds:.0f} s")


def ledoit_wolf(losses):
    """The long-only portfolio of least variance, as non-negative least squares."""
    covariance = LedoitWolf().fit(losses).covariance_
    factor = np.linalg.cholesky(covariance / covariance.trace())
    weights = nnls(factor.T, np.linalg.solve(factor, np.ones(len(factor))))[0]
    return weights / weights.sum()


def portfolios():
    loss, changes = fw.losses.MeanCVaR(fw.losses.Linear()), []
    row("set", "window", "every", "mean-CVaR: Ledoit-Wolf", "default", "with Recent", "ERM", "s a window")
    for name in "industries", "indtrack1", "indtrack2", "indtrack5":
        losses = -returns_of(name)
        problem = fw.Problem(loss, fw.sets.Simplex(losses.shape[1]), losses, AUTO)
        for window, every in ((60, 12), (120, 12)) if name == "industries" else ((52, 13), (104, 13)):
            run = fw.backtest(problem, window, every, baselines={"Ledoit-Wolf": ledoit_wolf})
            recent = fw.backtest(problem.weighted(fw.weights.Recent()), window, every)
            series = [
                run.losses["Ledoit-Wolf"],
                run.losses["policy"],
                recent.losses["policy"],
                run.losses["ERM"],
            ]
            peer, *ours = (each.mean() + cvar(each, loss.level) for each in series)
            changes.append(np.array(ours) / peer - 1)
            row(
                name,
                window,
                every,
                peer,
                *(f"{each:+.1%}" for each in changes[-1]),
                run.seconds / len(run.starts),
            )
    row("mean", "", "", "", *(f"{each:+.1%}" for each in np.mean(changes, axis=0)))


def walk_forward():
    """skfolio's robust model, on a few windows of each set. Our time includes ERM's."""
    from skfolio.model_selection import WalkForward, cross_val_predict
    from skfolio.optimization import DistributionallyRobustCVaR

    ball = fw.Wasserstein(0.02, order=1, norm=1, metric="identity", support=(-np.inf, 1))
    row("set", "skfolio, s a window", "ours, same model", "ratio", "ours, default", "ratio")
    for name, window, count in (
        ("industries", 120, 12),
        ("indtrack1", 104, 8),
        ("indtrack2", 104, 4),
        ("indtrack5", 104, 2),
    ):
        returns = returns_of(name)[: window + 12 * count] / (100 if name == "industries" else 1)
        started = time.process_time()
        cross_val_predict(
            DistributionallyRobustCVaR(), returns, cv=WalkForward(test_size=12, train_size=window)
        )
        peer, cells = (time.process_time() - started) / count, []
        for ambiguity in ball, AUTO:
            problem = fw.Problem(
                fw.losses.MeanCVaR(fw.losses.Linear()), fw.sets.Simplex(returns.shape[1]), -returns, ambiguity
            )
            fw.backtest(problem, window, 12)
            started = time.process_time()
            fw.backtest(problem, window, 12)
            ours = (time.process_time() - started) / count
            cells += [ours, f"{peer / ours:.0f}"]
        row(name, peer, *cells)


PARTS = {"yaz": yaz, "seattle": trees, "abilene": routes, "portfolios": portfolios, "skfolio": walk_forward}
for part in sys.argv[1:] or PARTS:
    PARTS[part]()
