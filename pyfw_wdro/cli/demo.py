"""`pyfw-wdro demo`."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import numpy as np
from typer import Option

from pyfw_wdro.cli import options
from pyfw_wdro.cli.json_output import print_json
from pyfw_wdro.cli.output import statistics
from pyfw_wdro.errors import InputError
from pyfw_wdro.files import replacing
from pyfw_wdro.models.quadratic_tree import SHIFT, Answer, compare_methods
from pyfw_wdro.report import plots


def demo(
    radius: Annotated[float, Option(min=0, help="In standard deviations.")] = 1.0,
    engine: options.EngineOption = "auto",
    seed: options.Seed = 0,
    time_limit: options.TimeLimit = None,
    output: Annotated[Path, Option(help="Where to save the histograms.")] = Path("pyfw-wdro-demo.png"),
    as_json: options.Json = False,
) -> None:
    """ERM, the published method and our default on a generated quadratic spanning tree. Needs no file."""
    answers = compare_methods(seed, radius, engine, time_limit)
    if as_json:
        print_json(
            {
                label: asdict(answer.result)
                | {name: statistics(losses) for name, losses in answer.losses.items()}
                for label, answer in answers.items()
            }
        )
    else:
        _print_table(answers)
    _save_histograms(answers, output)
    if not as_json:
        print(f"Saved the histograms to {output}")


def _print_table(answers: dict[str, Answer]) -> None:
    (_, erm), *others = answers.items()
    print(
        f"A quadratic spanning tree on {len(erm.result.decision)} edges, trained on {len(erm.losses['training'])} "
        f"scenarios ({erm.result.engine} engine).\n'fresh' is new data from the same distribution; in 'shifted' "
        f"every edge's load is {SHIFT} deviations higher.\n"
    )
    print(f"{'mean loss':<30}{'training':>10}{'fresh':>10}{'shifted':>10}{'shifted 95%':>14}  status")
    for label, answer in answers.items():
        means = "".join(f"{losses.mean():>10.1f}" for losses in answer.losses.values())
        print(
            f"{label:<30}{means}{np.quantile(answer.losses['shifted'], 0.95):>14.1f}  {answer.result.status}"
        )
    print()
    for label, answer in others:
        changed = int((answer.result.decision > erm.result.decision).sum())
        relation = f"{changed} edge(s) differ from" if changed else "the same tree as"
        print(f"{label}: {relation} ERM.")
        for note in answer.result.notes:
            print(f"  {note}")


def _save_histograms(answers: dict[str, Answer], output: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(11, 4))
    figure.subplots_adjust(left=0.06, right=0.98, bottom=0.13, top=0.91, wspace=0.16)
    titles = {"training": "Training loss", "shifted": "Shifted test loss"}
    for place, (name, title) in enumerate(titles.items(), start=1):
        ax = figure.add_subplot(1, 2, place, title=title)
        plots.losses({label: answer.losses[name] for label, answer in answers.items()}, ax)
    try:
        with replacing(output if output.suffix else output.with_suffix(".png")) as scratch:
            figure.savefig(scratch)
    except ValueError as error:
        raise InputError(f"Cannot save the histograms to {output}: {error}") from None
