import re
import runpy
import shutil

import pytest
from support import ROOT, published, run_python

import pyfw_wdro as fw

NEEDS = {"julia_lmo": pytest.mark.julia}
DATA = {"seattle_tree": ("scenarios", "seattle_rtt")}
STUDY, PLAN, LOTS = (
    ROOT / "examples" / f"{name}.py" for name in ("published_study", "production_plan", "lot_sizing")
)
FARMER = ROOT / "examples" / "farmer.py"
FLEET = ROOT / "examples" / "fleet.py"  # test_fleet.py runs it
EXAMPLES = [
    pytest.param(path, id=path.stem, marks=NEEDS.get(path.stem, ()))
    for path in sorted(ROOT.glob("examples/*.py"))
    if path not in (STUDY, PLAN, LOTS, FARMER, FLEET)
]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


@pytest.mark.parametrize("path", EXAMPLES)
def test_each_example_runs_and_reports(path, tmp_path):
    arguments = [str(path), *([str(published(*DATA[path.stem]))] if path.stem in DATA else [])]
    code = f"import runpy, sys; sys.argv = {arguments!r}; runpy.run_path(sys.argv[0], run_name='__main__')"
    assert re.search(r"\d", run_python(code, cwd=tmp_path))


def test_the_published_study_shows_what_it_says(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = runpy.run_path(str(STUDY))

    def curve(**changed):
        return names["study"](**names["USUAL"] | changed)[0]

    usual, result = names["study"](**names["USUAL"])
    assert result.engine == ("julia" if fw.bridge.available() else "embedded")
    assert all(
        curve(**{name: each}).min() > 0 for name, settings in names["VARIED"].items() for each in settings
    )
    assert usual[-1] < usual[0] / 10
    assert curve(batch_size=1).mean() > 2 * usual.mean() > 2 * curve(batch_size=20).mean()
    assert curve(samples=1).mean() == pytest.approx(curve(samples=32).mean(), rel=0.25)
    assert curve(epsilon=0.1)[-1] > 1.5 * curve(epsilon=0.1).min()

    erm, identity, default = names["trees"].values()
    assert names["erm"].status == "optimal"
    assert identity.tolist() == erm.tolist()
    erm_loss, default_loss = (names["model"].costs(tree, names["shifted"]).mean() for tree in (erm, default))
    assert default_loss < erm_loss
    assert (tmp_path / "published-study.png").read_bytes().startswith(b"\x89PNG")


def test_the_robust_production_plan_gives_up_a_little_profit_and_avoids_the_losing_week():
    names = runpy.run_path(str(PLAN))
    problem, plan, robust = names["problem"], names["plan"], names["weeks"]
    usual = problem.losses(fw.solve(problem.at(0)).decision)
    assert (names["result"].status, plan.valid(1e-9)) == ("optimal", True)
    assert usual.min() < 0 < 1000 < robust.min()
    assert 0.9 * usual.mean() < robust.mean() < usual.mean()


def test_the_robust_lots_avoid_the_erratic_month_and_cover_later_demand():
    names = runpy.run_path(str(LOTS))
    m, later = names["m"], names["totals"][60:]
    stated = fw.solve(names["problems"]["as stated"]).chosen
    assert names["result"].status == "optimal"
    assert stated["make[3]"] > m.make[3].value == 0
    assert all((later[t] > m.made[t].value).mean() < 0.05 for t in names["MONTHS"])
    assert (later[6] > stated["made[6]"]).mean() > 0.4


def test_the_farmer_earns_the_textbook_profit_and_the_robust_plan_earns_more_in_a_bad_year():
    names = runpy.run_path(str(FARMER))
    problem, result, robust = names["problem"], names["result"], names["robust"]
    assert (result.status, result.objective) == ("optimal", pytest.approx(108_390))
    assert names["value"].value == pytest.approx(1150)
    assert [each.value() for each in names["acres"].values()] == pytest.approx([170, 80, 250])
    assert problem.losses(robust.decision).min() > problem.losses(result.decision).min() + 1000


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_code_in_the_docs_runs_and_the_links_lead_somewhere(page, monkeypatch, tmp_path):
    monkeypatch.chdir(ROOT)
    text, names = page.read_text(encoding="utf-8"), {}
    if page.name == "models.md":  # it starts from the reader's own model and file, and writes a report
        names = {"fw": fw, "plan": runpy.run_path(str(PLAN))["plan"]}
        monkeypatch.chdir(tmp_path)
        shutil.copy(ROOT / "examples" / "data" / "prices.csv", tmp_path)
    if "import torch" in text:
        pytest.importorskip("torch")
    for code in re.findall(r"```python\n(.*?)```", text, re.DOTALL):
        if fw.bridge.available() or not re.search(r'engine="julia"|fw\.bridge\.', code):
            exec(code, names)
    assert all((page.parent / link).exists() for link in re.findall(r"\]\((?!http)([^)#]+)", text))


@pytest.mark.parametrize("place", range(3), ids=["loss", "set", "ambiguity"])
def test_each_extension_in_the_docs_stands_alone_in_under_40_lines_and_is_proved(place):
    text = (ROOT / "docs" / "extending.md").read_text(encoding="utf-8")
    code, names = re.findall(r"```python\n(.*?)```", text, re.DOTALL)[place], {"__name__": "outsider"}
    exec(code, names)
    assert len(code.splitlines()) < 40
    assert names["result"].status == "optimal"
