"""The ten node pairs of Goerigk and Kurtz (2023). One setting is chosen on the training file, then tested once."""

from itertools import product

import numpy as np
from common import DATA, row

import pyfw_wdro as fw

FOLDER = DATA / "scenarios" / "road_weekends"
arcs = np.loadtxt(FOLDER / "graph.csv", int, delimiter=";").tolist()
pairs = np.loadtxt(FOLDER / "sp-solutions.csv", int, delimiter=",", usecols=(1, 2)).tolist()
training = np.loadtxt(FOLDER / "train-weekends.csv", delimiter=",")


def quantile(setting, seen, unseen):
    """The 0.95-quantile of the travel time on `unseen`, averaged over the pairs."""
    weight, radius = setting
    loss, found = fw.losses.MeanCVaR(fw.losses.Linear(), 0.9, weight), []
    for source, target in pairs:
        problem = fw.Problem(loss, fw.sets.Paths(arcs, source, target), seen, fw.Wasserstein(radius))
        found.append(np.quantile(unseen @ fw.solve(problem, engine="embedded").decision, 0.95))
    return np.mean(found)


def held_out(setting):
    folds = np.arange(len(training)) % 3
    return np.mean([quantile(setting, training[folds != fold], training[folds == fold]) for fold in range(3)])


chosen = min(product((0, 1, 4), (0, 0.3, 1, 3)), key=held_out)
test = np.loadtxt(FOLDER / "test-weekends.csv", delimiter=",")
row("setting", "weight of CVaR at 0.9", "radius", "test 0.95-quantile")
for name, setting in ("chosen", chosen), ("ERM", (0, 0)), ("the mean", (0, 1)):
    row(name, *setting, f"{quantile(setting, training, test):.3f}")
