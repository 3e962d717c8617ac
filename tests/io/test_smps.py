import gzip
import itertools
import re

import numpy as np
import pytest
from staged import CORE, FARMER, TIME, shop_optimum, with_integers, written
from support import published

import pyfw_wdro as fw
from pyfw_wdro.errors import InputError, UnsupportedError

NEED = "STOCH\nINDEP DISCRETE\n RHS NEED 10 T2 0.25\n RHS NEED 16 T2 0.75\nENDATA\n"
EXPLICIT = """TIME SHOP
PERIODS EXPLICIT
 T1
 T2
ROWS
 COST T1
 BAND T2
 BUDGET T1
 NEED T2
 ROOM T2
 FLOW T2
COLUMNS
 U T2
 V T2
 A T1
 B T1
 P T2
 Q T2
 S T2
ENDATA
"""
# Each kind of number, as a record of a stoch file and as a heading.
ENTRIES = {
    "LIMITS NEED": ("NEED", [9, 17]),
    "RHS ROOM": ("ROOM", [0, 3]),
    "RHS FLOW": ("FLOW", [1, 5]),
    "RHS BAND": ("BAND", [4.5, 11]),
    "U COST": ("U", [1, 9]),
    "A COST": ("A", [1, 6]),
    "A NEED": ("NEED:A", [0.5, 2]),
    "A ROOM": ("ROOM:A", [-2, -0.2]),
    "B BAND": ("BAND:B", [0, 0.5]),
    "V BAND": ("BAND:V", [1, 3]),
    "P FLOW": ("FLOW:P", [0.1, 2]),
    "UP BND V": ("V:upper", [1, 6]),
    "LO U": ("U:lower", [1, 3]),
    "FX BND Q": ("Q:fixed", [1, 2]),
    "UP BND B": ("B:upper", [1, 2]),
}


def stoch(*lines):
    return "\n".join(["STOCH SHOP", *lines, "ENDATA", ""])


def listed(program):
    """The program's scenarios by heading, and their probabilities."""
    problem = program.problem()
    columns = dict(zip(problem.columns, np.asarray(problem.scenarios).T.tolist(), strict=True))
    return columns, problem.data.weights.tolist()


def test_the_farmer_earns_the_textbook_profit(tmp_path):
    program = fw.read_smps(written(tmp_path, **FARMER))
    problem = program.problem()
    result = fw.solve(problem)
    assert (result.status, result.objective) == ("optimal", pytest.approx(108_390))
    assert program.solution(result) == pytest.approx({"X1": 170, "X2": 80, "X3": 250})
    assert program.value_of_stochastic_solution(problem, result).value == pytest.approx(1150)


@pytest.mark.parametrize("entry", ENTRIES)
def test_each_kind_of_random_number_gives_the_optimum_of_the_extensive_form(entry, tmp_path):
    heading, (low, high) = ENTRIES[entry]
    text = stoch("INDEP DISCRETE", f" {entry} {low} T2 0.4", f" {entry} {high} 0.6")
    program = fw.read_smps(written(tmp_path, sto=text))
    result = fw.solve(program.problem())
    assert (program.columns, result.status) == ((heading,), "optimal")
    assert result.objective == pytest.approx(shop_optimum({heading: [low, high]}, [0.4, 0.6]))


@pytest.mark.parametrize("integer", [False, True])
def test_all_kinds_of_random_numbers_go_together(integer, tmp_path):
    lines = ["SCENARIOS"]
    for at, probability in enumerate([0.3, 0.7]):
        lines.append(f" SC S{at} 'ROOT' {probability} T2")
        lines += [f" {entry} {values[at]}" for entry, (_, values) in ENTRIES.items()]
    program = fw.read_smps(written(tmp_path, cor=with_integers(CORE) if integer else CORE, sto=stoch(*lines)))
    expected = shop_optimum(dict(ENTRIES.values()), [0.3, 0.7], integer=integer)
    assert program.has_integer_recourse == integer
    assert fw.solve(program.problem(), prove=True).objective == pytest.approx(expected)


@pytest.mark.parametrize(("kind", "width", "shift"), [("G", 4, 4), ("E", 4, 4), ("E", -4, 0), ("L", -4, 0)])
def test_both_limits_of_a_range_move_with_its_right_hand_side(kind, width, shift, tmp_path):
    core = CORE.replace(" L  BAND", f" {kind}  BAND").replace("BAND      4", f"BAND {width}")
    text = stoch("INDEP DISCRETE", " RHS BAND 3 0.5", " RHS BAND 8 0.5")
    result = fw.solve(fw.read_smps(written(tmp_path, cor=core, sto=text)).problem())
    assert result.objective == pytest.approx(shop_optimum({"BAND": [3 + shift, 8 + shift]}))


def test_independent_numbers_and_blocks_are_combined_and_a_block_inherits_from_its_first_realisation(
    tmp_path,
):
    text = stoch(
        "INDEP DISCRETE",
        " RHS NEED 10 T2 0.25",
        " RHS NEED 16 T2 0.75",
        "BLOCKS DISCRETE",
        " BL ONE T2 0.5",
        " U COST 5 BAND 2",
        " BL ONE T2 0.3",
        " U COST 6",
        " BL ONE 0.2",
        " U BAND 3",
    )
    columns, weights = listed(fw.read_smps(written(tmp_path, sto=text)))
    assert columns == {"NEED": [10] * 3 + [16] * 3, "U": [5, 6, 5] * 2, "BAND:U": [2, 2, 3] * 2}
    assert weights == pytest.approx([a * b for a, b in itertools.product([0.25, 0.75], [0.5, 0.3, 0.2])])


def test_a_scenario_inherits_from_its_parent_and_otherwise_from_the_core(tmp_path):
    text = stoch(
        "SCENARIOS DISCRETE",
        " SC ONE ROOT 0.25 T1",
        " RHS NEED 10 ROOM 2",
        " SC TWO ONE 0.25 T2",
        " RHS ROOM 3",
        " SC THREE TWO 0.25 T2",
        " U COST 8",
        " SC FOUR ROOT 0.25",
    )
    program = fw.read_smps(written(tmp_path, sto=text))
    assert listed(program)[0] == {"NEED": [10, 10, 10, 12], "ROOM": [2, 3, 3, 1], "U": [7, 7, 8, 7]}
    assert program.problem().weights is None


@pytest.mark.parametrize(
    ("modifier", "need", "band"), [("REPLACE", 2, 3), ("ADD", 14, 9), ("MULTIPLY", 24, 18), ("add", 14, 9)]
)
def test_a_modifier_acts_on_the_number_of_the_core(modifier, need, band, tmp_path):
    text = stoch(
        f"INDEP DISCRETE {modifier}", " RHS NEED 2 1", f"BLOCKS {modifier}", " BL X 1", " RHS BAND 3"
    )
    assert listed(fw.read_smps(written(tmp_path, sto=text)))[0] == {"NEED": [need], "BAND": [band]}


def test_a_sample_follows_the_distribution_and_the_seed(tmp_path):
    text = stoch(
        "INDEP NORMAL ADD",
        " RHS NEED 1 T2 4",
        "INDEP UNIFORM",
        " U COST 5 9",
        "BLOCKS DISCRETE",
        *(" BL X 0.2", " RHS ROOM 1 FLOW 2", " BL X 0", " RHS ROOM 9", " BL X 0.8", " RHS ROOM 3 FLOW 4"),
    )
    program = fw.read_smps(written(tmp_path, sto=text))
    need, cost, room, flow = np.asarray(program.sample(20_000)).T
    assert (need.mean(), need.std(), cost.min(), cost.max()) == pytest.approx((13, 2, 5, 9), abs=0.05)
    assert (set(room), set(flow - room), np.mean(room == 1)) == ({1, 3}, {1}, pytest.approx(0.2, abs=0.01))
    assert abs(np.corrcoef(need, room)[0, 1]) < 0.03
    assert np.array_equal(program.sample(5, seed=1), program.sample(5, seed=1))
    assert not np.array_equal(program.sample(5, seed=1), program.sample(5, seed=2))
    assert program.scenario_count is None
    with pytest.raises(InputError, match=r"continuous.*sample\(count\).*--samples"):
        program.problem()


def test_too_many_combinations_are_refused_and_can_be_sampled(tmp_path):
    lines = [f" RHS {row} {2 + at / 50} 0.01" for row in ("NEED", "ROOM", "FLOW") for at in range(100)]
    program = fw.read_smps(written(tmp_path, sto=stoch("INDEP DISCRETE", *lines)))
    with pytest.raises(InputError, match=r"1,000,000 scenarios.*sample\(count\).*--samples"):
        program.problem()
    drawn = program.sample(6)
    expected = shop_optimum(dict(zip(program.columns, np.asarray(drawn).T, strict=True)))
    for scenarios in (drawn, np.asarray(drawn)):
        assert fw.solve(program.problem(scenarios)).objective == pytest.approx(expected)


def test_the_folds_of_a_sorted_list_are_drawn_from_all_of_it(tmp_path):
    lines = [f" RHS NEED {at} 0.025" for at in range(40)]
    problem = fw.read_smps(written(tmp_path, sto=stoch("INDEP DISCRETE", *lines))).problem()
    assert 15 < np.asarray(problem.scenarios)[problem.time_order[:20]].mean() < 25


@pytest.mark.parametrize(
    "texts",
    [
        {"tim": EXPLICIT},
        {"tim": TIME.replace("BUDGET", "COST").replace("PERIODS", "PERIODS\tLP")},
        {"sto": NEED.replace("\n", "\r\n").replace(" ", "\t"), "tim": TIME.replace("\n", "\r\n")},
        {"sto": "\ufeff* a remark\n\n" + NEED.replace("0.25", "0.25 $ a remark\n  * and another")},
        {"sto": NEED.replace("INDEP DISCRETE", "  indep discrete").replace("\n RHS", "\nrhs")},
        {"sto": NEED.replace("0.25", ".25D0").replace("16", "1.6e+01")},
    ],
)
def test_other_spellings_read_alike(texts, tmp_path):
    program = fw.read_smps(written(tmp_path, **{"sto": NEED} | texts))
    assert (program.first_stage, listed(program)) == (("A", "B"), ({"NEED": [10, 16]}, [0.25, 0.75]))


def test_names_with_spaces_are_read_in_the_fixed_format(tmp_path):
    texts = {suffix: text.replace("WHEAT", "W EAT").replace("X1 ", "X 1") for suffix, text in FARMER.items()}
    texts["cor"] = texts["cor"].replace("OBJSENSE\n    MAX\n", "")
    program = fw.read_smps(written(tmp_path, **texts))
    assert listed(program)[0]["W EAT:X 1"] == [3, 2.5, 2]


def test_a_variable_may_have_the_name_of_a_code_or_of_a_row(tmp_path):
    core = re.sub(r"\bV\b", "ROOM", re.sub(r"\bP\b", "UP", re.sub(r"\bQ\b", "SC", CORE)))
    text = stoch("SCENARIOS", " SC X ROOT 1", " SC COST 3", " UP FLOW 2", " UP BND ROOM 3", " RHS ROOM 5")
    program = fw.read_smps(written(tmp_path, cor=core, sto=text))
    columns = listed(program)[0]
    assert columns == {"SC": [3], "FLOW:UP": [2], "ROOM:ub": [3], "ROOM:rhs": [5]}
    assert program.read(dict(reversed(columns.items()))).names == program.columns[::-1]


def test_the_other_files_are_found_under_any_usual_name_or_can_be_named(tmp_path):
    (tmp_path / "Shop.v2.MPS.gz").write_bytes(gzip.compress(CORE.encode()))
    (tmp_path / "SHOP.V2.TIME").write_text(TIME)
    core = tmp_path / "Shop.v2.MPS.gz"
    with pytest.raises(InputError, match=r"no stoch file beside it, such as Shop\.v2\.sto"):
        fw.read_smps(core)
    (tmp_path / "Shop.v2.stoch.gz").write_bytes(gzip.compress(NEED.encode()))
    assert fw.read_smps(str(core)).scenario_count == 2
    (tmp_path / "Shop.v2.sto").write_text(stoch("INDEP DISCRETE", " RHS ROOM 1 1"))
    with pytest.raises(InputError, match="could be the stoch file"):
        fw.read_smps(core)
    assert fw.read_smps(core, stoch_file=tmp_path / "Shop.v2.sto").columns == ("ROOM",)
    with pytest.raises(InputError, match="is the stoch file"):
        fw.read_smps(tmp_path / "Shop.v2.sto")


@pytest.mark.parametrize(
    ("probabilities", "passes"),
    [
        (["0.33"] * 3, True),
        (["0.1667"] * 6, True),
        (["0.166666"] * 6, True),
        (["0.003333"] * 300, True),
        (["0.3"] * 3, False),
        (["0.5", "0.49"], False),
        (["0.330"] * 3, False),
        (["0.01"] * 99, False),
        (["1", "1"], False),
        (["0", "0"], False),
    ],
)
def test_probabilities_must_sum_to_1_up_to_their_rounding(probabilities, passes, tmp_path):
    lines = [f" RHS NEED {at} {each}" for at, each in enumerate(probabilities)]
    path = written(tmp_path, sto=stoch("INDEP DISCRETE", *lines))
    if passes:
        assert sum(listed(fw.read_smps(path))[1]) == pytest.approx(1, abs=1e-12)
    else:
        with pytest.raises(
            InputError, match=r"line 3: The probabilities of the right-hand side of 'NEED' sum to"
        ):
            fw.read_smps(path)


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        (["INDEP GAMMA"], "line 2: INDEP GAMMA cannot be read"),
        (["BLOCKS LINTR"], "line 2: BLOCKS LINTR cannot be read"),
        (["NODES"], "line 2: A NODES section cannot be read"),
        (["INDEP", " SPANS BAND 1 1"], "line 3: The range of 'BAND' is random"),
        (["INDEP", " RHS COST 1 1"], "line 3: The objective's constant is random"),
    ],
)
def test_what_is_not_supported_is_refused_by_name(lines, message, tmp_path):
    with pytest.raises(UnsupportedError, match=re.escape(f"shop.sto, {message}")):
        fw.read_smps(written(tmp_path, sto=stoch(*lines)))


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ([], "line 2: The file makes no number random"),
        ([" RHS NEED 1 1"], "line 2: Expected the section INDEP"),
        (["INDEP", " RHS NEEDS 1 1"], "line 3: The core file has no row 'NEEDS'. Did you mean 'NEED'?"),
        (["INDEP", " Z NEED 1 1"], "line 3: The core file has no variable 'Z'"),
        (["INDEP", " RHS NEED 1,5 1"], "line 3: '1,5' is not a finite number"),
        (["INDEP", " RHS NEED 1"], "line 3: Expected a variable or RHS"),
        (["INDEP", " RHS NEED 1 T3 1"], "line 3: The time file has no period 'T3'"),
        (["INDEP", " A COST 1 T1 1"], "line 3: Nothing can be random in the first period"),
        (["INDEP", " RHS BUDGET 1 1"], "line 3: The row 'BUDGET' is in the first period"),
        (["INDEP", " RHS NEED 1 -0.5"], "line 3: A probability lies from 0 to 1"),
        (["INDEP", " UP BND V 1e30 1"], "line 3: 1e30 stands for infinity"),
        (["INDEP NORMAL", " RHS NEED 1 -1"], "line 3: The variance -1 is negative"),
        (["INDEP UNIFORM", " RHS NEED 2 1"], "line 3: The lower end 2 is above"),
        (["INDEP MULTIPLY", " A FLOW 2 1"], "line 3: MULTIPLY needs the coefficient of 'A' in 'FLOW'"),
        (["INDEP", " RHS NEED 1 1", "BLOCKS", " BL X 1", " RHS NEED 2"], "line 6: Line 3 has already given"),
        (["BLOCKS", " RHS NEED 1"], "line 3: Expected a line that begins with BL"),
        (["BLOCKS", " BL X .5", " U COST 1", " BL X .5", " V COST 1"], "line 6: The first realisation of"),
        (["BLOCKS", " BL X 1", " U COST 1 COST 2"], "line 4: This realisation already has the cost of 'U'"),
        (["SCENARIOS", " SC X Y 1"], "line 3: The parent 'Y' is neither ROOT nor"),
        (["SCENARIOS", " SC X ROOT .5", " SC X ROOT .5"], "line 4: A second scenario is named 'X'"),
        (
            ["SCENARIOS", " SC X ROOT .5", " SC Y ROOT .5", " UP U 3"],
            "line 3: Realisation 1 of the scenarios",
        ),
        (["INDEP", " RHS NEED 1 1", "ENDATA", " RHS ROOM 1 1"], "line 5: 'RHS ROOM 1 1' follows ENDATA"),
    ],
)
def test_a_fault_in_the_stoch_file_is_named_with_its_line(lines, message, tmp_path):
    with pytest.raises(InputError, match=re.escape(f"shop.sto, {message}")):
        fw.read_smps(written(tmp_path, sto=stoch(*lines)))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (TIME.replace("ENDATA", " P FLOW T3\nENDATA"), "line 5: 'T3' is a third period"),
        (EXPLICIT.replace("ROWS", " T3\nROWS"), "line 5: 'T3' is a third period"),
        (TIME.replace(" U NEED T2\n", ""), "line 4: A two-stage program has two periods"),
        (TIME.replace("ENDATA\n", ""), "line 4: The last line, ENDATA, is missing"),
        (TIME.replace(" A ", " B "), "line 3: The first period must start at"),
        (TIME.replace("NEED", "ROOM"), "line 4: The row 'NEED' is in the first period, but holds 'U'"),
        (EXPLICIT.replace(" S T2\n", ""), "line 19: The variable 'S' has been given no period"),
        (EXPLICIT.replace(" S T2", " U T1"), "line 19: 'U' is given a period twice"),
    ],
)
def test_a_fault_in_the_time_file_is_named_with_its_line(text, message, tmp_path):
    with pytest.raises(InputError, match=re.escape(f"shop.tim, {message}")):
        fw.read_smps(written(tmp_path, tim=text, sto=NEED))


def test_a_fault_in_the_core_is_named_with_its_line(tmp_path):
    with pytest.raises(InputError, match=r"shop\.cor, line 15: The row 'BEND' is not declared"):
        fw.read_smps(written(tmp_path, cor=CORE.replace("U         BAND", "U         BEND"), sto=NEED))


@pytest.mark.parametrize(
    ("name", "first", "second", "width", "count"),
    [
        ("lands", 4, 12, 3, 10**6),
        ("gbd", 17, 10, 5, 646_425),
        ("20term", 63, 764, 40, 2**40),
        ("storm", 121, 1259, 117, 5**117),
        ("stormg2-27", 121, 1259, 117, 27),
        ("dcap233_200", 12, 27, 18, 200),
        ("sslp_5_25_50", 5, 130, 25, 50),
    ],
)
def test_published_programs_have_their_known_sizes(name, first, second, width, count):
    program = fw.read_smps(published("smps", f"{name}.cor"))
    assert (len(program.first_stage), len(program.second_stage)) == (first, second)
    assert (np.asarray(program.sample(3)).shape, program.scenario_count) == ((3, width), count)


@pytest.mark.parametrize(
    ("name", "optimum"),
    [
        ("lands-3", 381.853333),
        ("stormg2-27", 15508982.306),
        ("sslp_5_25_50", -121.6),
        ("sslp_15_45_10", -260.5),
    ],
)
def test_published_programs_reach_their_published_optima(name, optimum):
    result = fw.solve(fw.read_smps(published("smps", f"{name}.cor")).problem(), prove=True)
    assert (result.status, result.objective) == ("optimal", pytest.approx(optimum))
