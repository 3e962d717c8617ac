"""`pyfw-wdro qmst` on the instances of Cordone and Passeri, as whole commands, against their reference values."""

import csv
import json
from collections import defaultdict

from common import DATA, ENGINES, python, row, timed

with (DATA / "qmstp" / "reference.csv").open() as file:
    references = {
        line["instance"]: float(line["value"] or line["recomputed"]) for line in csv.DictReader(file)
    }

row("engine", "nodes", "reached", "slowest solve, s", "slowest command, s")
for engine in ENGINES:
    runs = defaultdict(list)
    for index, (name, reference) in enumerate(references.items()):
        command = ("-m", "pyfw_wdro", "qmst", DATA / "qmstp" / f"{name}.txt", "--json", "--engine", engine)
        seconds, output = timed(lambda command=command: python(*command), 1, warm=index == 0)
        answer = json.loads(output)
        group = "up to 25" if int(name[1:4]) <= 25 else "30 and 50"
        runs[group].append((answer["objective"] <= reference, answer["seconds"], seconds))
    for group, found in runs.items():
        reached, solves, commands = zip(*found, strict=True)
        row(engine, group, f"{sum(reached)} of {len(found)}", max(solves), max(commands))
