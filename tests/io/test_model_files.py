"""MPS and LP files are read as they are meant, or refused with the line and the cause."""

import csv
import gzip
from math import inf

import numpy as np
import pytest
from stated import optimum, rows_of, variables_of
from support import published

from pyfw_wdro.errors import EmptySetError, InputError, UnsupportedError
from pyfw_wdro.io.models import file as model_file
from pyfw_wdro.io.models import read_statement

MPS = """\
NAME          plan
OBJSENSE
    MAX
ROWS
 N  profit
 L  cap
 G  need
 E  mix
COLUMNS
    MARKER    'MARKER'                 'INTORG'
    x         profit               3   cap                  2
    x         need                 1
    MARKER    'MARKER'                 'INTEND'
    y         profit             1.5   cap                  1
    y         mix                  1
    z         mix                 -1
RHS
    limits    cap                 11   need                 1
    limits    profit              -7
BOUNDS
 UP bounds    x                    4
 FR bounds    z
ENDATA
"""
LP = """\
\\ A plan
Maximize
 profit: 3 x + 1.5 y + 7
Subject To
 cap: 2 x + y <= 11
 need: x >= 1
 mix: y - z = 0
Bounds
 x <= 4
 z free
General
 x
End
"""
TEXTS = {".mps": MPS, ".lp": LP}
VARIABLES = {"x": (3, 0, 4, True), "y": (1.5, 0, inf, False), "z": (0, -inf, inf, False)}
ROWS = {"cap": (-inf, {"x": 2, "y": 1}, 11), "need": (1, {"x": 1}, inf), "mix": (0, {"y": 1, "z": -1}, 0)}


@pytest.fixture
def read(tmp_path, capfd):
    """Reads the sample file of a suffix after replacing each `old` by `new`, and checks that nothing is printed."""

    def read(suffix, *edits, text=None):
        text = text or TEXTS[suffix]
        for old, new in zip(edits[::2], edits[1::2], strict=True):
            assert old in text
            text = text.replace(old, new)
        path = tmp_path / f"plan{suffix}"
        path.write_bytes(text.encode())
        return read_statement(path)

    yield read
    assert capfd.readouterr() == ("", "")


def assert_is_the_plan(statement):
    assert (statement.name, statement.sense, statement.constant) == ("plan", "max", 7)
    assert variables_of(statement) == VARIABLES
    assert rows_of(statement) == ROWS


@pytest.mark.parametrize("suffix", TEXTS)
def test_a_file_keeps_its_names_order_sense_and_constant(read, suffix):
    statement = read(suffix)
    assert_is_the_plan(statement)
    assert (statement.variables, statement.rows) == (("x", "y", "z"), ("cap", "need", "mix"))
    assert statement.assign is None
    assert optimum(statement)[0] == pytest.approx(23.5)


@pytest.mark.parametrize("suffix", TEXTS)
@pytest.mark.parametrize(
    ("ending", "encode"),
    [
        (".gz", lambda text: gzip.compress(text.encode())),
        (".GZ", lambda text: gzip.compress(text.encode())),
        (".gz", str.encode),
        ("", lambda text: text.encode("utf-8-sig")),
        ("", lambda text: text.replace("\n", "\r\n").encode()),
        ("", lambda text: text.replace("\n", "\r").encode()),
        ("", lambda text: text.replace("\n", " \n\n").encode()),
        ("", lambda text: text.replace(" ", "\t").encode()),
        ("", lambda text: text.rstrip().encode()),
        ("", lambda text: (("* Größe\n" if "ROWS" in text else "\\ Größe\n") + text).encode("latin-1")),
    ],
)
def test_the_way_a_file_is_saved_does_not_matter(tmp_path, suffix, ending, encode):
    path = tmp_path / "données 北京" / f"plan{suffix.upper()}{ending}"
    path.parent.mkdir()
    path.write_bytes(encode(TEXTS[suffix]))
    assert_is_the_plan(read_statement(str(path)))


@pytest.mark.parametrize(
    "edits",
    [
        ("OBJSENSE\n    MAX", "OBJSENSE MAX"),
        ("OBJSENSE\n    MAX", "OBJSENSE    MAXIMIZE"),
        ("OBJSENSE\n    MAX", "objsense\nMaximise"),
        ("OBJSENSE\n    MAX\n", "", "NAME", "*SENSE:Maximize\nNAME"),
        ("OBJSENSE\n    MAX\n", "", "NAME", "OBJSENSE\n MAX\nNAME"),
        ("NAME", "*SENSE:Minimize\nNAME"),
        ("NAME          plan\n", ""),
        ("1.5", "0.15D+01"),
        ("RHS\n", "RHS           limits\n"),
        ("    limits    ", "    ", " bounds ", " "),
        ("limits", "cap", "bounds", "y"),
        ("\n    ", "\n"),
        ("need                 1\n    MARKER", "need 1 $ at least one\n    MARKER"),
        (" N  profit", " N  profit\n N  other", "z         mix ", "z other 5 mix ", "-7", "-7 other 9"),
        ("ROWS", "OBJNAME\n profit\nROWS\n N other", "z         mix ", "z other 5 mix "),
        (" E  mix", "LAZYCONS\n E  mix"),
        (" E  mix", " E  mix\nUSERCUTS\n L cut", "z         mix ", "z cut 5 mix "),
        (" FR bounds    z", " LO bounds z -1e30\n UP bounds z 1e20"),
        (" FR bounds    z", " MI bounds z\n PL bounds z 0"),
        (" FR bounds    z", " LO bounds z -Infinity"),
        ("ENDATA", "SOS\nQUADOBJ\nENDATA\nWritten on Monday."),
    ],
)
def test_the_spellings_of_mps_give_one_model(read, edits):
    assert_is_the_plan(read(".mps", *edits))


@pytest.mark.parametrize(
    "edits",
    [
        ("Maximize", "MAXIMISE"),
        ("Maximize\n profit:", "max"),
        ("Subject To", "s.t."),
        ("3 x", "3*x", "2 x", "2 * x"),
        ("Subject To\n", "such that"),
        ("3 x + 1.5 y + 7", "4+2x+.15e1y\n + x - -3"),
        ("2 x + y <= 11", "x + y + z + x - z\n =< +1.1e1 \\ hours"),
        ("<= 11\n", "< 11", ">= 1", "> 1"),
        (" mix:", "Lazy Constraints\n mix:"),
        ("Bounds", "User Cuts\n cut: x + y <= 100\nBounds"),
        ("x <= 4", "4 >= x >= 0"),
        ("x <= 4\n", "0<=x<=4"),
        ("z free", "-INF <= z <= +Infinity"),
        ("z free", "z >= -1e30"),
        ("General\n", "Binary\nSemi-continuous\nIntegers"),
        ("\n", "\n    "),
    ],
)
def test_the_spellings_of_lp_give_one_model(read, edits):
    assert_is_the_plan(read(".lp", *edits))


@pytest.mark.parametrize("suffix", TEXTS)
@pytest.mark.parametrize(
    "name",
    [
        "inflow",
        "nanny",
        "e1",
        "gen",
        "bin",
        "end",
        "max",
        "st",
        "name",
        "RHS",
        "x[1,a-b]",
        "x(1)",
        "Größe",
        "北京",
    ],
)
def test_a_name_is_kept_even_if_it_looks_like_a_keyword_or_a_number(read, suffix, name):
    statement = read(suffix, " x", f" {name}", "need", name)
    assert variables_of(statement) == {name: VARIABLES["x"], "y": VARIABLES["y"], "z": VARIABLES["z"]}
    assert rows_of(statement)[name] == (1, {name: 1}, inf)


def test_names_in_the_fixed_format_may_hold_spaces(read):
    statement = read(".mps", " x   ", " x  1", "cap ", "ca p", "cap\n", "ca p\n", "limits", "      ")
    assert variables_of(statement)["x  1"] == VARIABLES["x"]
    assert rows_of(statement)["ca p"] == (-inf, {"x  1": 2, "y": 1}, 11)


def test_names_from_gurobi_are_not_taken_apart(read):
    statement = read(".lp", "A plan", "LP format - for model browsing.", " y", " a-b", " z", " 2z")
    assert rows_of(statement)["mix"] == (0, {"a-b": 1, "2z": -1}, 0)


def test_ranges_follow_the_type_of_the_row_and_their_sign(read):
    ranged = rows_of(read(".mps", "RHS", "RANGES\n r cap -4 need -2\n r mix 3\nRHS"))
    assert [(lower, upper) for lower, _, upper in ranged.values()] == [(7, 11), (1, 3), (0, 3)]
    assert rows_of(read(".mps", "BOUNDS", "RANGES\n r mix -3\nBOUNDS"))["mix"][::2] == (-3, 0)


@pytest.mark.parametrize(
    ("bound", "expected"),
    [
        ("", (0, 1)),
        (" LO bounds x 2", (2, inf)),
        (" LO bounds x 0", (0, inf)),
        (" PL bounds x", (0, inf)),
        (" MI bounds x", (-inf, inf)),
        (" BV bounds x", (0, 1)),
        (" FX bounds x 3", (3, 3)),
        (" LI bounds x -10E20\n UI bounds x 3e9", (-inf, 3e9)),
    ],
)
def test_an_integer_variable_is_binary_until_it_gets_a_bound(read, bound, expected):
    statement = read(".mps", " UP bounds    x                    4", bound)
    assert variables_of(statement)["x"] == (3, *expected, True)


def test_a_binary_variable_stays_binary_under_wider_bounds(read):
    variables = variables_of(read(".lp", "General\n x", "Binary\n x z y", "z free", "z free y = 1"))
    assert variables == {"x": (3, 0, 1, True), "y": (1.5, 1, 1, True), "z": (0, 0, 1, True)}


@pytest.mark.parametrize("size", ["1e-300", "1e-12", "1e-10", "1e15", "1e25"])
def test_tiny_and_huge_coefficients_are_kept(read, size):
    from_mps = read(".mps", "cap                  1\n", f"cap {size}\n", "1.5", size)
    from_lp = read(".lp", "+ y", f"+ {size} y", "1.5", size)
    for statement in (from_mps, from_lp):
        assert rows_of(statement)["cap"][1] == {"x": 2, "y": float(size)}
        assert statement.costs[1] == float(size)


def test_rows_without_a_name_of_their_own_get_one(read):
    assert read(".lp", "need:", "", "mix", "cap").rows == ("cap#1", "row 2", "cap#2")


def test_a_model_may_lack_an_objective_rows_or_entries(read):
    statement = read(".lp", text="min\nst\n empty: <= 3\nbounds\n x <= 2\nend")
    assert (variables_of(statement), rows_of(statement)) == (
        {"x": (0, 0, 2, False)},
        {"empty": (-inf, {}, 3)},
    )
    assert read(".lp", text="min x\nend").rows == ()
    assert read(".mps", text="ROWS\n N cost\nCOLUMNS\n x cost 1\nENDATA").costs == [1]
    assert read(".mps", text="ROWS\n G need\nCOLUMNS\n x need 1\nENDATA").costs == [0]


def test_a_variable_that_only_carries_the_constant_is_replaced_by_it(read):
    assert_is_the_plan(
        read(".lp", "+ 7", "+ 7 Constant", "<= 11", "+ Constant <= 12", "z free", "z free Constant = 1")
    )
    assert "Constant" in read(".lp", "+ 7", "+ 7 Constant").variables


@pytest.mark.parametrize(
    ("suffix", "edits", "message"),
    [
        (".mps", ("1.5", "1,5"), r"plan.mps, line 14: '1,5' is not a finite number"),
        (".mps", ("1.5", "nan"), "'nan' is not a finite"),
        (".mps", ("1.5", "1_5"), "'1_5' is not a finite"),
        (".mps", (" -1\n", " −1\n"), "'−1' is not a finite"),
        (".mps", ("y         mix", "y         mxi"), "line 15: The row 'mxi' is not declared"),
        (".mps", ("limits    cap", "limits    cpa"), "line 18: The row 'cpa' is not declared"),
        (".mps", ("FR bounds    z", "FR bounds    w"), "line 22: .*w' is not the bound of a variable"),
        (".mps", ("y         mix", "y         cap"), "'y' has a second coefficient in row 'cap'"),
        (".mps", ("z         mix", "x         mix"), "'x' appears again"),
        (".mps", ("E  mix", "E  cap"), "A second row is named 'cap'"),
        (".mps", ("limits    profit", "limits    cap   "), "'cap' has a second right-hand side"),
        (".mps", ("limits    profit", "others    profit"), "RHS has a second set, 'others'"),
        (".mps", ("FR bounds    z", "FR bounds    x"), "'x' has a second upper bound"),
        (".mps", ("FR bounds", "XX bounds"), "a type such as UP"),
        (".mps", ("y         mix                  1", "y mix 1 cap"), "one or two pairs"),
        (".mps", ("'INTEND'", "'INTORG'"), "Expected the marker 'INTEND'"),
        (".mps", ("MAX", "BIGGEST"), "'BIGGEST' is neither MIN nor MAX"),
        (".mps", ("ROWS", "OBJNAME cap\nROWS"), "'cap', which is not an N row"),
        (".mps", ("BOUNDS", "LIMITS"), "line 20: .* not 'LIMITS'"),
        (".mps", ("ENDATA", "ENDATA\nNAME two\nENDATA"), "A second model"),
        (".mps", (MPS, LP), "line 1: Expected a section of an MPS file"),
        (".mps", (MPS, "NAME\nENDATA"), "no variables"),
        (".mps", (MPS, " \n"), "is empty"),
        (".lp", ("1.5", "1,5"), r"plan.lp, line 3: .* not ',5 y \+ 7'"),
        (".lp", ("1.5", "1e999"), "'1e999' is not a finite"),
        (".lp", ("2 x + y", "2 x y"), "line 5: Expected the next term of row 'cap'"),
        (".lp", ("2 x + y", "x / 2 + y"), "line 5: .* not '/ 2"),
        (".lp", ("End", "Binarys\n y\nEnd"), "line 13: 'Binarys' is neither a section nor a variable"),
        (".lp", ("y - z", "y − z"), "line 7: .* not '− z = 0'"),
        (".lp", ("2 x + y", "2 x + y + 3"), "Row 'cap' has a number on its left"),
        (".lp", ("2 x + y", "-3 <= 2 x + y"), "Row 'cap' has a number on its left"),
        (".lp", ("x >= 1\n mix: y", "x >= 2 y\n"), "line 6: .* not '>= 2 y'"),
        (".lp", ("x <= 4", "x 4"), "line 9: Expected a bound"),
        (".lp", ("Maximize", "Maximze"), "line 2: Expected Minimize or Maximize"),
        (".lp", ("+ 7\nSubject To", ""), "line 4: .* or Subject To, not 'cap: 2 x"),
        (".lp", (" x\nEnd", "bin\nEnd", " x", " bin"), "line 12: 'bin' may be a variable or open a section"),
        (".lp", ("\\ A plan", "\\* plan *\\", "- z", "- 2z"), "line 7: .* spaces separate"),
        (".lp", ("A plan", "SCIP STATISTICS", "- z", "- a-b"), "line 7: .* spaces separate"),
        (".lp", ("End", "End\nBinary\n y"), "nothing after End"),
        (".lp", (LP, "max: 3x + 2y;\nc1: x + y <= 4;"), "the LP format of CPLEX"),
        (".lp", (LP, "min\nend"), "no variables"),
        (".lp", (LP, MPS), "Expected Minimize or Maximize"),
    ],
)
def test_a_malformed_file_is_refused_with_its_cause(read, suffix, edits, message):
    with pytest.raises(InputError, match=message):
        read(suffix, *edits)


@pytest.mark.parametrize(
    ("suffix", "edits", "message"),
    [
        (".mps", ("ENDATA", "QUADOBJ\n x y 2\nENDATA"), r"The objective has the nonlinear term x\*y"),
        (".mps", ("ENDATA", "QCMATRIX cap\n y y 2\nENDATA"), r"Row 'cap' has the nonlinear term y\*y"),
        (".mps", ("ENDATA", "SOS\n S1 SOS s 1\n x 1\nENDATA"), "special ordered set"),
        (".mps", ("'INTORG'", "'SOSORG'"), "special ordered set"),
        (".mps", ("ENDATA", "INDICATORS\n IF cap x 1\nENDATA"), "indicator constraint, at 'IF cap x 1'"),
        (".mps", ("ENDATA", "CSECTION k 0 QUAD\n x\n y\nENDATA"), "a cone"),
        (".mps", ("UP bounds", "SC bounds"), "semi-continuous variable, at 'SC bounds x 4'"),
        (".mps", ("N  profit", "N  profit 2 1 0 0"), "several ranked objectives"),
        (".lp", ("+ 7", "+ [ 2 x * y ] / 2"), r"line 3: The objective has the nonlinear term 2 x \* y"),
        (".lp", ("+ y", "- [ y^2 ]"), r"Row 'cap' has the nonlinear term y\^2\."),
        (".lp", ("+ y", "+ x*y"), r"Row 'cap' has the nonlinear term x \*y\."),
        (".lp", ("x >= 1", "x = 1 -> y >= 2"), "Row 'need' is an indicator constraint"),
        (".lp", ("End", "SOS\n s: S1 :: x:1 y:2\nEnd"), "special ordered set"),
        (".lp", ("End", "Semi-continuous\n y\nEnd"), "semi-continuous variable, at 'y'"),
        (".lp", ("End", "General Constraints\n g: y = ABS ( z )\nEnd"), "general or piecewise-linear"),
        (".lp", ("Maximize", "Maximize multi-objectives"), "several objectives"),
        (".lp", ("Subject To", "Minimize\n y\nSubject To"), "several objectives"),
    ],
)
def test_what_is_not_linear_is_refused_by_name(read, suffix, edits, message):
    with pytest.raises(UnsupportedError, match=message):
        read(suffix, *edits)


@pytest.mark.parametrize(
    ("suffix", "edits", "message"),
    [
        (
            ".mps",
            ("x                    4", "x -4"),
            "variable 'x' has the lower bound 0 and the upper bound -4",
        ),
        (".lp", ("z free", "z >= inf"), "variable 'z' has the lower bound inf"),
        (".lp", (">= 1", ">= 1e30"), "row 'need' has the lower bound inf"),
    ],
)
def test_bounds_that_no_value_meets_are_named(read, suffix, edits, message):
    with pytest.raises(EmptySetError, match=message):
        read(suffix, *edits)


@pytest.mark.parametrize("suffix", TEXTS)
def test_a_file_that_is_cut_short_anywhere_is_refused(read, suffix):
    text = TEXTS[suffix].rstrip()
    for length in range(1, len(text), 3):
        with pytest.raises(InputError):
            read(suffix, text=text[:length])


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("plan.txt", LP.encode(), "ends in .mps, .lp, .mps.gz or .lp.gz"),
        ("plan.lp", None, "Cannot read .*plan.lp: No such file"),
        ("plan.lp.gz", gzip.compress(LP.encode(), mtime=0)[:-20], "Cannot read .*plan.lp.gz"),
        ("plan.mps", np.random.default_rng(0).bytes(2000), "not text in UTF-8"),
    ],
    ids=["suffix", "missing", "cut gzip", "noise"],
)
def test_a_file_that_cannot_be_opened_as_text_is_refused(tmp_path, name, content, message):
    if content:
        (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=message):
        read_statement(tmp_path / name)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "cp1252"])
def test_names_keep_their_accents_in_each_encoding(tmp_path, encoding):
    (tmp_path / "plan.lp").write_bytes(LP.replace(" y", " café").encode(encoding))
    assert "café" in read_statement(tmp_path / "plan.lp").variables


def test_the_size_limit_holds_for_the_unzipped_text(tmp_path, monkeypatch):
    monkeypatch.setattr(model_file, "MOST_BYTES", 1000)
    path = tmp_path / "plan.lp.gz"
    path.write_bytes(gzip.compress(LP.encode() + b"\n" * 1000))
    with pytest.raises(InputError, match="the limit for such a file"):
        read_statement(path)


def test_any_other_source_is_refused():
    with pytest.raises(InputError, match=r"A model is the path of .* not dict"):
        read_statement({})


@pytest.mark.parametrize("name", ["p0033", "flugpl", "egout", "lseu"])
def test_files_of_miplib_have_their_published_optima(name):
    with published("miplib3", "reference.csv").open() as table:
        reference = next(row for row in csv.DictReader(table) if row["instance"] == name)
    statement = read_statement(published("miplib3", f"{name}.mps.gz"))
    assert optimum(statement)[0] == pytest.approx(float(reference["value"]), rel=1e-5)
