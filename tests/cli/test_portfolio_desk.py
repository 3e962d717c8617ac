"""The portfolio command's limits and costs, and its files of holdings and groups."""

import json
import sys
from pathlib import Path

import desks
import pytest
from desks import CURRENT, LEVEL, LIMITS, NAMES, RATE, in_order

from pyfw_wdro.cli import main
from pyfw_wdro.errors import InputError
from pyfw_wdro.io.holdings import read_groups, read_holdings


@pytest.fixture
def portfolio(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    desks.returns().to_csv("returns.csv", index=False)
    Path("held.csv").write_text("asset,weight\ngold,0.1\noil,0.6\nrail,0.3\n")
    Path("groups.csv").write_text("asset,sector\noil,fuel\ngas,fuel\nrail,freight\nship,freight\n")

    def portfolio(options):
        """The command's JSON object, or its error."""
        line = f"portfolio returns.csv --radius 0.1 --metric identity --cvar {LEVEL} --json {options}"
        monkeypatch.setattr(sys, "argv", ["pyfw-wdro", *line.split()])
        with pytest.raises(SystemExit) as ended:
            main()
        return ended.value.code or json.loads(capsys.readouterr().out)

    return portfolio


def test_the_command_takes_every_limit_at_once(portfolio):
    found = portfolio(
        f"--cvar-only --max-gross 1.3 --holdings held.csv --max-turnover 1.1 --transaction-cost {RATE} "
        "--groups groups.csv --max-group Fuel=0.4 --max-group 0.4"
    )
    optimum = desks.optimum(desks.wasserstein(0.1, 2, 2), mean=0, **LIMITS)
    assert (found["status"], found["objective"]) == ("optimal", pytest.approx(optimum))
    weights = in_order(found["weights"])
    assert found["gross"] == pytest.approx(abs(weights).sum())
    assert found["turnover"] == pytest.approx(abs(weights - in_order(CURRENT)).sum())
    assert found["transaction_cost"] == pytest.approx(RATE * found["turnover"])
    assert found["groups"] == pytest.approx({"fuel": weights[:2].sum(), "freight": weights[2:4].sum()})


def test_an_exported_portfolio_is_the_next_holdings(portfolio):
    first = portfolio("--max-gross 1.3 --export first.csv")
    assert not {"turnover", "groups"} & set(first)
    second = portfolio("--max-gross 2 --holdings first.csv --transaction-cost 100")
    assert second["weights"] == pytest.approx(first["weights"], abs=1e-9)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--max-turnover 0.2", "need --holdings"),
        ("--max-group 0.2", "need --groups"),
        ("--groups groups.csv --max-group fule=0.2", "Did you mean 'fuel'"),
        ("--groups groups.csv --max-group fuel", "such as 0.3"),
        ("--cvar-only --cvar-weight 2", "Leave out --cvar-weight"),
        ("--holdings held.csv --max-turnover 0.1 --max-weight 0.5", "the other limits need 0.2"),
    ],
)
def test_a_mistake_in_the_options_is_named(portfolio, options, message):
    assert message in portfolio(options)


@pytest.mark.parametrize(
    "text",
    [
        "gold,0.1\noil,0.6\nrail,0.3\n",
        "Book of 3 May\n\nName;Share\nGOLD;10%\nOil;60,0 %\nrail;0,3\nTotal;100%\n",
        "row,ticker,price,weight\n1,gold,70,0.1\n2,oil,80,0.6\n3,rail,9,0.3\n",
        "oil,rail,gold\n0.6,0.3,0.1\n",
    ],
)
def test_holdings_are_read_in_any_layout(tmp_path, text):
    (path := tmp_path / "held.csv").write_text(text)
    assert read_holdings(path, NAMES) == pytest.approx(in_order(CURRENT))


@pytest.mark.parametrize(
    ("read", "text", "message"),
    [
        (read_holdings, "copper,0.1\noil,0.9\n", "line 1: 'copper' is none of the assets"),
        (read_holdings, "asset,weight\ngolt,0.1\noil,0.9\n", "line 2: 'golt'.*Did you mean 'gold'"),
        (read_holdings, "oil,0.5\ngas,0.2\nOil,0.3\n", "line 3: 'Oil' is listed twice"),
        (read_holdings, "oil,60\ngas,40\n", "add up to 100"),
        (read_holdings, "oil,0.5\ngas,half\n", "line 2: the weight of 'gas' is 'half'"),
        (read_holdings, "oil,0.5,80\ngas,0.5,3\n", "one that is headed 'weight'"),
        (read_groups, "rails,freight\noil,fuel\n", "Did you mean 'rail'"),
        (read_groups, "copper,metal\n", "names none of the assets"),
    ],
)
def test_a_mistake_in_a_file_is_named(tmp_path, read, text, message):
    (path := tmp_path / "desk.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        read(path, NAMES)
