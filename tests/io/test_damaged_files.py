"""Each parser that we wrote reads a damaged file, or refuses it with one of our own errors, in little memory."""

import gzip
import json
import os
import re
import tracemalloc
from collections.abc import Callable
from itertools import islice
from types import SimpleNamespace
from typing import NamedTuple

import numpy as np
import psutil
import pytest
from damage import damaged
from hypothesis import given, note, settings
from staged import CORE, FARMER, TIME, with_integers
from support import NET, QMST, ROOT, SITES, TRIPS, generators

import pyfw_wdro as fw
from pyfw_wdro import memory
from pyfw_wdro.io.qmst import read_qmst

EXAMPLES = int(os.environ.get("PYFW_WDRO_EXAMPLES", 60))  # for each sample; raise it for a longer search
MOST_MEMORY = 2**23  # bytes, and 100 more for each byte of the files
MOST_MESSAGE = 700  # characters, beside the paths

POINTS = """NAME : four
TYPE : TSP
DIMENSION : 4
EDGE_WEIGHT_TYPE : GEO
NODE_COORD_SECTION
1 38.24 20.42
2 39.57 26.15
3 40.56 25.32
4 36.26 23.12
EOF
"""
TRIANGLE = """TYPE: TSP
DIMENSION: 3
EDGE_WEIGHT_TYPE: EXPLICIT
EDGE_WEIGHT_FORMAT: LOWER_DIAG_ROW
EDGE_WEIGHT_SECTION
0 5 0
7 9 0
DISPLAY_DATA_SECTION
1 0 0
2 3 0
3 0 4
"""
PARTS = """STOCH SHOP
INDEP DISCRETE
 RHS NEED 10 T2 0.25
 RHS NEED 16 T2 0.75
INDEP NORMAL MULTIPLY
 U COST 1 T2 0.04
INDEP UNIFORM ADD
 RHS FLOW 0 T2 2
BLOCKS DISCRETE
 BL ROOMS T2 0.5
 A ROOM -2 NEED 1
 UP BND V 3
 BL ROOMS T2 0.5
 A ROOM -1
ENDATA
"""
EXPLICIT = "\n".join(
    ["TIME SHOP", "PERIODS EXPLICIT", " T1", " T2", "ROWS", " BUDGET T1"]
    + [f" {row} T2" for row in ("NEED", "ROOM", "FLOW", "BAND")]
    + ["COLUMNS", " A T1", " B T1", *(f" {variable} T2" for variable in "UVPQS"), "ENDATA", ""]
)
UNIT = {
    "must_run": 0,
    "power_output_minimum": 10,
    "power_output_maximum": 50,
    "piecewise_production": [{"mw": 10, "cost": 200}, {"mw": 30, "cost": 500}, {"mw": 50, "cost": 900}],
    "startup": [{"lag": 1, "cost": 80}, {"lag": 3, "cost": 120}],
    **dict.fromkeys(["ramp_up_limit", "ramp_down_limit", "ramp_startup_limit", "ramp_shutdown_limit"], 20),
    **{"time_up_minimum": 2, "time_down_minimum": 1, "time_up_t0": 1, "time_down_t0": 0},
    **{"unit_on_t0": 1, "power_output_t0": 25},
}
CASE = {
    "time_periods": 3,
    "demand": [20, 40, 35],
    "reserves": [0, 2, 1],
    "thermal_generators": {"gas": UNIT, "oil": UNIT | {"unit_on_t0": 0, "time_down_t0": 4}},
    "renewable_generators": {"wind": {"power_output_minimum": [0, 0, 1], "power_output_maximum": [3, 5, 4]}},
}


def finite(*arrays):
    return all(np.isfinite(np.asarray(each, float)).all() for each in arrays)


def use_tntp(net, trips):
    roads = fw.read_tntp(net, trips)
    assert finite(roads.problem().scenarios, roads.fixed, list(roads.demand.values()))


def use_smps(core, time, stoch):
    program = fw.read_smps(core, time_file=time, stoch_file=stoch)
    assert finite(program.sample(3))


def use_tsplib(path):
    assert finite([weight for *_, weight in fw.read_tsplib(path).edges(data="weight")])


def use_orlib(path):
    sites = fw.read_orlib(path)
    assert finite(sites.opening, sites.serving, sites.demand)


def use_pglib(path):
    assert finite(fw.read_pglib(path).problem().scenarios)


def use_qmst(path):
    edges, costs = read_qmst(path)
    assert costs.shape == (len(edges), len(edges))
    assert finite(costs)


def use_result(path):
    result = fw.load(path)
    assert result.status.value in result.summary()
    assert len(result.chosen) <= result.decision.size


class Sample(NamedTuple):
    use: Callable  # reads the files, and checks that what it read can be used
    texts: list[str]


def stored(name):
    return json.dumps(json.loads((ROOT / "tests" / "stored" / name).read_text()), indent=0)


SAMPLES = {
    "tntp": Sample(
        use_tntp, [f"<TOLL FACTOR> 0.5\n<NUMBER OF NODES> 4\n{NET}", f"<NUMBER OF ZONES> 2\n{TRIPS}"]
    ),
    "smps scenarios": Sample(use_smps, list(FARMER.values())),
    "smps parts": Sample(use_smps, [CORE, TIME, PARTS]),
    "smps explicit": Sample(use_smps, [with_integers(CORE), EXPLICIT, PARTS]),
    "tsplib points": Sample(use_tsplib, [POINTS]),
    "tsplib plane": Sample(use_tsplib, [POINTS.replace("GEO", "EUC_2D")]),
    "tsplib matrix": Sample(use_tsplib, [TRIANGLE]),
    "orlib": Sample(use_orlib, [SITES]),
    "pglib": Sample(use_pglib, [json.dumps(CASE, indent=0)]),
    "qmst": Sample(use_qmst, [QMST]),
    "result": Sample(use_result, [stored("version-2.json")]),
    "result of a search": Sample(use_result, [stored("version-1-path.json")]),
}


def write(folder, contents):
    paths = [folder / f"file-{at}" for at in range(len(contents))]
    for path, content in zip(paths, contents, strict=True):
        path.write_bytes(content)
    return paths


def refusal(use, paths, most_memory):
    """The message that refuses the files, or None. Any other error is raised."""
    tracemalloc.start()
    try:
        use(*paths)
    except fw.errors.InputError as error:
        return str(error).replace(str(paths[0].parent), "")
    finally:
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert peak < most_memory


@pytest.fixture(params=SAMPLES)
def sample(request, tmp_path):
    """Each is first read whole, which also keeps imports out of the memory that is measured."""
    use, texts = SAMPLES[request.param]
    use(*write(tmp_path, [each.encode() for each in texts]))
    return SAMPLES[request.param]


@settings(max_examples=EXAMPLES)
@given(generators)
def test_a_damaged_file_is_read_or_refused_briefly_and_in_little_memory(sample, tmp_path, generator):
    contents = [each.encode() for each in sample.texts]
    at = generator.integers(len(contents))
    contents[at] = damaged(generator, sample.texts[at])
    note(f"file {at}: {contents[at][:3000]!r}")
    size = len(contents[at]) * (1000 if contents[at].startswith(b"\x1f\x8b") else 1)  # gzip's greatest ratio
    message = refusal(sample.use, write(tmp_path, contents), MOST_MEMORY + 100 * size)
    assert len(message or "") < MOST_MESSAGE


@pytest.mark.parametrize("count", ["1999", "9999", "999999999", "9" * 30])
def test_no_number_sizes_an_array_before_the_data_bears_it_out(sample, tmp_path, count):
    for at, text in enumerate(sample.texts):
        # Counts stand at the start of a file.
        for found in islice(re.finditer(r"\b\d+\b", text), 6):
            texts = [*sample.texts]
            texts[at] = text[: found.start()] + count + text[found.end() :]
            refusal(sample.use, write(tmp_path, [each.encode() for each in texts]), MOST_MEMORY)


@pytest.mark.parametrize("unit", [" ", "1", "a", "[", "param "])
def test_a_long_run_takes_one_pass_and_gets_a_short_message(sample, tmp_path, unit):
    """A parser that went back over the run at each of its characters would not finish."""
    *others, last = sample.texts
    first, rest = last.split("\n", 1)
    texts = [*others, f"{first}\n{unit * (500_000 // len(unit))}{rest}"]
    message = refusal(sample.use, write(tmp_path, [each.encode() for each in texts]), 3 * MOST_MEMORY)
    assert len(message or "") < MOST_MESSAGE


def test_a_small_gzip_file_is_refused_if_its_words_would_not_fit_in_memory(sample, tmp_path, monkeypatch):
    monkeypatch.setattr(memory, "_SMALL", 0)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(available=2**25))
    contents = [gzip.compress(text.encode() + b"10\n" * 2**20) for text in sample.texts]
    assert "GiB of memory" in refusal(sample.use, write(tmp_path, contents), 2**25)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_each_parser_takes_gzip_and_the_encodings_of_windows(sample, tmp_path, encoding, pack):
    sample.use(*write(tmp_path, [pack(text.replace("\n", "\r\n").encode(encoding)) for text in sample.texts]))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("T2 0.25", "T2 0e-99999999999999999999", "sum to 0.75, and not to 1"),
        ("COST 1 T2", "COST 1e308 T2", "line 6: 1e308 stands for infinity"),
        ("FLOW 0 T2 2", "FLOW -1e308 T2 1e308", "line 8: -1e308 stands for infinity"),
    ],
)
def test_a_stoch_file_with_extreme_numbers_is_refused(tmp_path, old, new, message):
    with pytest.raises(fw.errors.InputError, match=message):
        use_smps(*write(tmp_path, [each.encode() for each in (CORE, TIME, PARTS.replace(old, new))]))


@pytest.mark.parametrize(
    ("name", "old", "new", "message"),
    [
        ("pglib", '"cost": 900', '"cost": 1e308', "cost of generator 'gas' holds 1e.308"),
        ("pglib", '"time_periods": 3', '"time_periods": null', "time_periods holds null"),
        ("pglib", '"renewable_generators"', '"renewable_generator"', "Did you mean 'renewable_generators'"),
        ("pglib", '"time_up_minimum": 2', '"time_up_minimum": 2.5', "must be a whole number"),
        ("result", '"version": 2', '"version": "2"', "is damaged: its version is '2'"),
        ("orlib", "10 10.", "capacity 10.", "the word 'capacity' for 1 of its 2 sites"),
    ],
)
def test_a_fault_that_would_change_the_answer_is_named(tmp_path, name, old, new, message):
    use, (text,) = SAMPLES[name]
    with pytest.raises(fw.errors.InputError, match=message):
        use(*write(tmp_path, [text.replace(old, new).encode()]))


@pytest.mark.parametrize(
    ("use", "texts"),
    [
        (use_orlib, ["2 3\n9 1\n9 1\n1\n1.25 2.25\n1\n3.25 4.25\n1\n5.25 6.2"]),
        (use_tsplib, [POINTS.replace(": 4", ": 6").replace("EOF\n", "5 33.48 10.54\n6 37.56 12.1")]),
        (use_tntp, [NET, "<END OF METADATA>\nOrigin 1\n2 : 60;\nOrigin 3\n2 : 2"]),
        (use_tntp, ["<END OF METADATA>\n1 3 1 1 1 1 1.25 ;\n3 2 1 1 1 1 1.2", TRIPS]),
    ],
)
def test_a_file_that_stops_inside_its_last_number_is_refused_unless_the_line_is_ended(tmp_path, use, texts):
    with pytest.raises(fw.errors.InputError, match="seems cut short"):
        use(*write(tmp_path, [each.encode() for each in texts]))
    use(*write(tmp_path, [f"{each}\n".encode() for each in texts]))


def test_a_spread_of_minus_zero_leaves_the_number_as_it_is(tmp_path):
    stoch = PARTS.replace("T2 0.04", "T2 -0").replace("0 T2 2", "0 T2 -0")
    core, time, stoch = write(tmp_path, [each.encode() for each in (CORE, TIME, stoch)])
    program = fw.read_smps(core, time_file=time, stoch_file=stoch)
    drawn = dict(zip(program.columns, np.asarray(program.sample(2)).T.tolist(), strict=True))
    assert (drawn["U"], drawn["FLOW"]) == ([7, 7], [2, 2])
