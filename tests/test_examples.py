import re
import runpy

import pytest
from support import ROOT, published, run_python

import pyfw_wdro as fw

NEEDS = {"julia_lmo": pytest.mark.julia}
DATA = {"seattle_tree": ("scenarios", "seattle_rtt")}
STUDY = ROOT / "examples" / "published_study.py"
EXAMPLES = [
    pytest.param(path, id=path.stem, marks=NEEDS.get(path.stem, ()))
    for path in sorted(ROOT.glob("examples/*.py"))
    if path != STUDY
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


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_code_in_the_docs_runs_and_the_links_lead_somewhere(page, monkeypatch):
    monkeypatch.chdir(ROOT)
    text, names = page.read_text(encoding="utf-8"), {}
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
