import pytest
from support import NET, SITES, TRIPS

import pyfw_wdro as fw


@pytest.fixture
def saved(tmp_path):
    def saved(*texts):
        for index, text in enumerate(texts):
            (tmp_path / f"{index}.txt").write_bytes(text.encode())
        return [tmp_path / f"{index}.txt" for index in range(len(texts))]

    return saved


@pytest.mark.parametrize(
    "change",
    [
        str,
        str.lower,
        str.upper,
        lambda text: "\ufeffMy town\n" + text.replace("\n", "\r\n\r\n"),
        lambda text: text.replace(" : ", ":").replace("Origin 1\n", "Origin\t1").replace(";", ""),
    ],
)
def test_tntp_reads_the_same_however_it_is_typed(saved, change):
    roads = fw.read_tntp(*saved(change(NET), change(TRIPS)), toll_weight=0.5, distance_weight=2)
    assert roads.links == [(1, 3), (1, 4), (3, 2), (3, 4), (4, 2)]
    assert (roads.fixed.tolist(), roads.b[1], roads.closed) == ([20, 20, 20, 70, 20], 0.02, {1})
    assert roads.demand == {(1, 1): 3, (1, 2): 6, (2, 1): 0}


@pytest.mark.parametrize("total", ["1,200.0", "1 200", "1'200", "1.2E+003", "1200.;"])
def test_the_metadata_may_group_thousands(saved, total):
    trips = f"<TOTAL OD FLOW> {total}\n<END OF METADATA>\nOrigin 1\n2 : 1100;\n"
    with pytest.raises(fw.errors.InputError, match="lists 1100 trips, but <TOTAL OD FLOW> is 1200"):
        fw.read_tntp(*saved(NET, trips))


def test_odd_links_are_kept(saved):
    rows = "1 2 1 1 0 0.15 4;\n1 2 0 1 5 0 0;\n1 2 9 1 5 0.5 2.5;\n"
    roads = fw.read_tntp(*saved(f"<END OF METADATA>\n{rows}", TRIPS))
    assert (roads.links, roads.power.tolist()) == ([(1, 2)] * 3, [4, 0, 2.5])
    assert fw.solve(roads.problem()).decision.tolist() == [6, 0, 0]


@pytest.mark.parametrize(
    ("net", "trips", "message"),
    [
        (NET[: NET.rindex("4 2 1")], TRIPS, "4 links, but says 5"),
        (NET.replace("0.02", "0,02"), TRIPS, "line 7: the b '0,02'"),
        (NET.replace("1 4 1 10", "1 4 inf 10"), TRIPS, "line 7.*capacity is infinite"),
        (f"<TOLL FACTOR> 0,5\n{NET}", TRIPS, "line 1: <TOLL FACTOR> is '0,5'"),
        ("1,2,3", TRIPS, "END OF METADATA"),
        (NET, TRIPS.replace("2 : 6.0;", ""), "lists 3 trips"),
        (NET, TRIPS.replace("1 : 3.0", "2 : 3.0"), "twice"),
        (NET, TRIPS.replace("2 : 6.0", "2 6.0"), "line 4"),
    ],
)
def test_a_damaged_tntp_file_is_refused_with_the_place(saved, net, trips, message):
    with pytest.raises(fw.errors.InputError, match=message):
        fw.read_tntp(*saved(net, trips))


@pytest.mark.parametrize("text", [SITES, " ".join(SITES.split()), f"Depots 2024\n\n{SITES}# end"])
def test_orlib_costs_become_costs_of_one_unit(saved, text):
    sites = fw.read_orlib(*saved(text))
    assert (sites.serving.tolist(), sites.capacity.tolist()) == ([[2, 8], [4, 2]], [10, 5])
    assert fw.read_orlib(*saved(SITES.replace("10 10.\n5", "capacity 10.\nCapacity"))).capacity is None


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "must start"),
        (SITES[:-3], "11 words"),
        (SITES.replace("16 4", "16 4,5"), "4,5"),
        ("9999999 99999999", "take"),
    ],
)
def test_a_damaged_orlib_file_is_refused(saved, text, message):
    with pytest.raises(fw.errors.InputError, match=message):
        fw.read_orlib(*saved(text))
