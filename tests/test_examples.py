import re

import pytest
from support import ROOT, published, run_python

import pyfw_wdro as fw

NEEDS = {"julia_lmo": pytest.mark.julia}
DATA = {"seattle_tree": ("scenarios", "seattle_rtt")}
EXAMPLES = [
    pytest.param(path, id=path.stem, marks=NEEDS.get(path.stem, ()))
    for path in sorted(ROOT.glob("examples/*.py"))
]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


@pytest.mark.parametrize("path", EXAMPLES)
def test_each_example_runs_and_reports(path, tmp_path):
    arguments = [str(path), *([str(published(*DATA[path.stem]))] if path.stem in DATA else [])]
    code = f"import runpy, sys; sys.argv = {arguments!r}; runpy.run_path(sys.argv[0], run_name='__main__')"
    assert re.search(r"\d", run_python(code, cwd=tmp_path))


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
