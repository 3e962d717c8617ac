"""What the commands on instances say that they read, and how they match their tables."""

import gzip
import json
import sys
from pathlib import Path

import pytest
from staged import FARMER, written
from support import QMST

import pyfw_wdro as fw
from pyfw_wdro.cli import main

# The 100 trips from 1 to 2 take the link 1-2 or the way through 3, whichever is quicker. No link congests.
NET = "<END OF METADATA>\n1 2 500 1 10 0 4 ;\n1 3 500 1 4 0 4 ;\n3 2 500 1 4 0 4 ;\n"
TRIPS = "<END OF METADATA>\nOrigin 1\n2 : 100.0;\n"
# Each of two customers is served at 1 a unit by its own site, and at 9 by the other. A site costs 20.
SITES = "2 2\n100 20\n100 20\n1\n1 9\n1\n9 1\n"
DAYS = ["2024-01-01", "2024-01-02"]
WITHOUT_CAPACITIES = "2 3\n capacity 10.\n capacity 12.\n" + " 5\n 5. 20.\n" * 3


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Writes the files, and gives the command's JSON, or else its message."""
    monkeypatch.chdir(tmp_path)

    def run(line, **files):
        for name, text in ({"net": NET, "trips": TRIPS, "sites": SITES} | files).items():
            Path(name.replace("_", ".")).write_text(text, encoding="utf-8")
        monkeypatch.setattr(sys, "argv", ["pyfw-wdro", *line.split(), "--engine", "embedded", "--json"])
        with pytest.raises(SystemExit) as ended:
            main()
        return ended.value.code or json.loads(capsys.readouterr().out)

    return run


@pytest.mark.parametrize("link", ["2 3 0 0.5 0.0 0.15 4 0 0 0", "2 3 500 0.0 inf 0.15 4 45 0 1"])
def test_a_link_of_capacity_0_or_infinite_time_is_left_unused_and_named(run, link):
    net = f"<END OF METADATA>\n1 3 500 1 4 0.15 4 0 0 1 ;\n3 2 500 1 4 0.15 4 0 0 1 ;\n{link} ;\n"
    answer = run("traffic net trips --flows flows", net=net)
    assert answer["decision"] == pytest.approx([100, 100, 0])
    assert answer["objective"] == pytest.approx(2 * 4 * 100 * (1 + 0.15 / 5 * 0.2**4))
    assert "left unused: 1 closed link of capacity 0 or infinite time (2-3)" in answer["reading"]
    assert Path("flows").read_text().splitlines()[-1].split() == ["2", "3", "0.0", "inf"]


@pytest.mark.parametrize("options", ["", "--noise 0.1", "--noise 0.1 --count 12 --uncertain capacities"])
def test_a_closed_link_stays_unused_though_it_would_be_the_quickest(run, options):
    answer = run(f"traffic net trips {options}", net=NET.replace("1 2 500 1 10 0", "1 2 0 1 1 0.15"))
    assert answer["decision"] == pytest.approx([0, 100, 100])


def test_trips_that_need_a_closed_link_are_refused(run):
    message = run("traffic net trips", net="<END OF METADATA>\n1 2 0 1 1 0.15 4 ;\n2 1 9 1 1 0.15 4 ;\n")
    assert "from node 1 to node 2, but no path between them without the 1 closed link" in message


def test_traffic_says_what_it_made_of_the_network_and_the_trips(run):
    net = "<FIRST THRU NODE> 3\n<END OF METADATA>\n1 3 0 1 4 0 4 0 0 1 ;\n3 2 500 1 4 0.15 4 0 7 1 ;\n"
    reading = run("traffic net trips", net=net, trips=TRIPS + "1 : 5.0;\n")["reading"]
    assert reading.startswith(
        "net: 2 links, 3 nodes; no trip passes through the 2 nodes below <FIRST THRU NODE>; its tolls do not count, "
        "since their weight is 0; kept open, since b is 0: 1 link of capacity 0. "
        "trips: 105 trips in 2 pairs of 2 zones; left out: 5 trips that stay in their zone."
    )
    assert (
        "a unit of toll counts as 0.5 of time"
        in run("traffic net trips --toll-weight 0.5", net=net)["reading"]
    )


@pytest.mark.parametrize(
    ("table", "matching"),
    [
        ("3-2,1-2,1-3\n6,7,5\n", "by their nodes"),
        ("day,3->2,1->2,1->3\n2024-01-01,6,7,5\n", "by their nodes"),
        ("link 3,link 1,link 2\n6,7,5\n", "by the headings' numbers"),
        ("link_2,link_0,link_1\n6,7,5\n", "by the headings' numbers"),
        ("7,5,6\n", "by position"),
        ("day,3,1,2\n1,6,7,5\n2,6,7,5\n", "by the headings' numbers"),
        (
            "day,from,to,minutes\n" + "".join(f"{day},3,2,6\n{day},1,2,7\n{day},1,3,5\n" for day in DAYS),
            "by their nodes",
        ),
        ("direct,north,south\n7,5,6\n", "by position, since no heading names one"),
    ],
)
def test_the_times_land_on_their_links(run, table, matching):
    answer = run("traffic net trips --scenarios a.csv --test b.csv --radius 0", a_csv=table, b_csv=table)
    assert (answer["decision"], answer["objective"], answer["test"]["mean"]) == ([100, 0, 0], 700, 700)
    assert f"matched to the links {matching}" in answer["reading"].partition("Test data")[0]
    assert "Test data from b.csv" in answer["reading"]


@pytest.mark.parametrize(
    ("past", "later"),
    [
        ("1-2,1-3,3-2\n50,80,90\n", "link 1,link 2,link 3\n50,80,90\n"),
        ("link 1,link 2,link 3\n50,80,90\n", "3-2,1-2,1-3\n90,50,80\n"),
        ("direct,north,south\n50,80,90\n", "south,direct,north\n90,50,80\n"),
        ("50,80,90\n", "3-2,1-2,1-3\n90,50,80\n"),
    ],
)
@pytest.mark.parametrize("uncertain", ["times", "capacities"])
@pytest.mark.parametrize("closed", ["", "2 1 0 1 4 1 4 ;\n"])
def test_the_same_numbers_under_another_header_score_the_objective(run, past, later, uncertain, closed):
    answer = run(
        f"traffic net trips --scenarios a.csv --test b.csv --radius 0 --uncertain {uncertain}",
        net=NET.replace(" 0 4 ;", " 1 4 ;") + closed,
        a_csv=past,
        b_csv=later,
    )
    assert answer["test"]["mean"] == pytest.approx(answer["objective"])


@pytest.mark.parametrize("table", ["3-2,1-2,1-3\n6,7,5\n", "link 4,link 2,link 3\n6,7,5\n", "7,5,6\n"])
def test_a_table_may_leave_out_the_closed_links(run, table):
    net = NET.replace("\n", "\n2 1 0 1 4 1 4 ;\n", 1)
    answer = run("traffic net trips --scenarios a.csv --radius 0", net=net, a_csv=table)
    assert (answer["decision"], answer["objective"]) == ([0, 100, 0, 0], 700)
    assert "1 column added for the closed links" in answer["reading"]


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("3-2,1-2,1-4\n6,7,5\n", "'1-4' matches none"),
        ("2-3,1-2,1-3\n6,7,5\n", "'2-3' matches none"),
        ("link 1,link 3,link 3\n6,7,5\n", "link 3"),
        ("link 2,link 1,link 4\n6,7,5\n", "link 4"),
        ("1-2,1-3\n7,5\n", "2 columns"),
    ],
)
def test_a_header_that_misses_a_link_is_refused(run, table, message):
    assert message in run("traffic net trips --scenarios a.csv --radius 0", a_csv=table)


def test_a_column_of_probabilities_weights_the_times(run):
    table = "1-2,1-3,3-2,probability\n4,5,6,0.25\n8,5,6,0.75\n"
    assert run("traffic net trips --scenarios a.csv --radius 0", a_csv=table)["objective"] == pytest.approx(
        700
    )


@pytest.mark.parametrize(
    ("line", "table", "with_header", "without"),
    [
        ("traffic net trips", "3,1,2\n6,7,5\n", 700, 100 * (3 + 6) / 2),
        ("traffic net trips", "2,0,1\n6,7,5\n", 700, 100 * (2 + 6) / 2),
        ("facility sites", "2,1\n10,1\n", 20 + 9 + 10, 20 + 6 + 9),
    ],
)
def test_a_short_first_row_that_could_number_the_columns_is_asked_about(
    run, line, table, with_header, without
):
    line += " --scenarios a.csv --radius 0"
    assert "--header or --no-header" in run(line, a_csv=table)
    assert run(f"{line} --header")["objective"] == pytest.approx(with_header)
    assert run(f"{line} --no-header")["objective"] == pytest.approx(without)


@pytest.mark.parametrize("header", ["6,5,4,3,2,1", "5,4,3,2,1,0"])
def test_a_longer_first_row_that_numbers_the_columns_is_the_header(run, header):
    options, table = "--scenarios a.csv --test a.csv --radius 0", f"{header}\n60,50,40,30,20,10\n"
    answer = run(
        f"traffic net trips {options}", net="<END OF METADATA>\n" + "1 2 9 1 1 0 4 ;\n" * 6, a_csv=table
    )
    assert (answer["decision"], answer["objective"], answer["test"]["mean"]) == (
        [100, 0, 0, 0, 0, 0],
        1000,
        1000,
    )
    # Only the first customer costs anything to serve.
    answer = run(f"facility sites {options}", sites="1 6\n900 20\n1 1\n" + "1 0\n" * 5)
    assert (answer["objective"], answer["test"]["mean"]) == pytest.approx((20 + 10, 20 + 10))


def test_a_file_without_capacities_says_so_until_they_are_set(run):
    answer = run("facility cap", cap=WITHOUT_CAPACITIES)
    assert (answer["sites"], answer["objective"]) == ([1], 10 + 3 * 5)
    assert "cap holds no capacities, so every site is unlimited. --capacity sets them." in answer["notes"]
    assert "the word 'capacity' stands for its capacities" in answer["reading"]
    answer = run("facility cap --capacity 10", cap=WITHOUT_CAPACITIES)
    assert (answer["sites"], answer["objective"]) == ([1, 2], pytest.approx(10 + 12 + 2 * 5 + 20))
    assert "--capacity gives each site 10." in answer["reading"]
    assert "no capacities" not in str(answer["notes"])


@pytest.mark.parametrize(
    ("options", "clause"),
    [
        ("", "sites: 2 sites, 2 customers; with its capacities."),
        ("--uncapacitated", "left out: its capacities, by --uncapacitated"),
        ("--capacity 50", "--capacity gives each site 50, in place of its own"),
        (
            "--uncapacitated --noise 0.2 --count 12 --seed 4",
            "The 12 scenarios are generated and not observed",
        ),
    ],
)
def test_facility_says_what_became_of_the_file(run, options, clause):
    assert clause in run(f"facility sites {options}")["reading"]


@pytest.mark.parametrize(
    ("past", "later", "matching"),
    [
        ("customer 2,customer 1\n10,1\n", "c1,c2\n2,20\n", "by number"),
        ("c1,c0\n10,1\n", "2,20\n", "by number"),
        ("1,10\n", "customer 2,customer 1\n20,2\n", "by number"),
        ("Lyon,Nice\n1,10\n", "Nice,Lyon\n20,2\n", "by name"),
    ],
)
def test_the_demands_land_on_their_customers(run, past, later, matching):
    answer = run("facility sites --scenarios a.csv --test b.csv --radius 0", a_csv=past, b_csv=later)
    assert answer["sites"] == [2]
    assert (answer["objective"], answer["test"]["mean"]) == pytest.approx((20 + 9 + 10, 20 + 18 + 20))
    assert f"matched to the customers {matching}" in answer["reading"]


@pytest.mark.parametrize(
    ("past", "later", "message"),
    [
        ("c1,c3\n1,10\n", "1,10\n", "'c3' is none of those"),
        ("Lyon,Nice\n1,10\n", "Lyon,Metz\n1,10\n", "no column 'Nice'"),
    ],
)
def test_a_header_that_misses_a_customer_is_refused(run, past, later, message):
    assert message in run("facility sites --scenarios a.csv --test b.csv --radius 0", a_csv=past, b_csv=later)


def test_qmst_says_what_it_read_and_matches_a_test_instance_by_nodes(run):
    Path("later.gz").write_bytes(gzip.compress(QMST.replace("(2,3)\t(1,2)", "(1,2)\t(2,3)").encode("utf-16")))
    answer = run("qmst q --test later.gz --noise 0.1", q=QMST)
    assert answer["test"]["mean"] == 2 + 3
    assert answer["reading"].startswith("q: 3 nodes, 3 edges, and costs for 4 ordered pairs of them.")
    assert "--noise gives each number a standard deviation of 10% of its size" in answer["reading"]
    assert "Test data from later.gz: 3 edges" in answer["reading"]


@pytest.mark.parametrize(
    ("options", "clause"),
    [
        ("", "the rows are all its scenarios, with their probabilities"),
        (
            "--samples 5 --seed 2 --radius 0",
            "--samples drew the rows from its 3 scenario(s), with the seed 2",
        ),
    ],
)
def test_two_stage_names_its_three_files_and_the_origin_of_its_rows(run, options, clause):
    written(Path(), **FARMER)
    reading = run(f"two-stage shop.cor {options}")["reading"]
    assert reading.startswith(
        "shop.cor: 3 first-stage and 6 second-stage variables, split by shop.tim; maximised."
    )
    assert "shop.sto: " in reading
    assert clause in reading


def test_the_reading_is_saved_and_is_in_the_summary_and_the_report(run):
    reading = run("facility sites --uncapacitated --save saved.json --report page.html")["reading"]
    loaded = fw.load("saved.json")
    assert loaded.reading == reading
    assert "left out: its capacities" in " ".join(loaded.summary().split())
    assert "left out: its capacities" in Path("page.html").read_text(encoding="utf-8")
