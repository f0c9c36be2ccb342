"""Every example in the README and the manual runs, and prints what it shows."""

import doctest
import os
import re
import shlex
import shutil
from importlib.util import find_spec
from pathlib import Path

import pytest
from matplotlib import pyplot, rcParams
from support import command

ROOT = Path(__file__).parents[1]
EXAMPLE = re.compile(r"^```(\w*)\n(.*?)^```", re.DOTALL | re.MULTILINE)
OPTIONAL = re.compile(r"^>>> (?:import|from) (torch|keras|sksurv)\b", re.MULTILINE)
"""An example with one of these large libraries runs only where it is installed."""
PICTURE = re.compile(r"^!\[.*\]\((\w+\.svg)\)", re.MULTILINE)
PAGES = [
    page
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    if EXAMPLE.search(page.read_text("utf-8"))
]


@pytest.fixture
def repeatable_figures(monkeypatch):
    """Keep dates and random ids out of SVG files, so that redrawing changes only what differs."""
    monkeypatch.setenv("SOURCE_DATE_EPOCH", "1000000000")  # A zip file needs 1980 or later.
    monkeypatch.setitem(rcParams, "svg.hashsalt", "manual")
    yield
    pyplot.close("all")


@pytest.mark.usefixtures("repeatable_figures")
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
@pytest.mark.filterwarnings("ignore::ResourceWarning")
@pytest.mark.filterwarnings("ignore:__array__ implementation")  # Keras on PyTorch
def test_examples(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    runner, names = doctest.DocTestRunner(optionflags=doctest.NORMALIZE_WHITESPACE), {}
    for language, text in EXAMPLE.findall(page.read_text("utf-8")):
        if not all(map(find_spec, OPTIONAL.findall(text))):
            continue
        if language == "pycon":
            example = doctest.DocTestParser().get_doctest(text, names, page.name, None, 0)
            assert not runner.run(example, clear_globs=False).failed
            names = example.globs
            continue
        assert language == "sh"
        for program, *arguments in (shlex.split(line, comments=True) for line in text.splitlines()):
            if program == "make":
                assert f"\n{arguments[0]}:" in (ROOT / "Makefile").read_text()
            else:
                assert (program, command(*arguments).code) == ("shufflewise", 0)
    for name in PICTURE.findall(page.read_text("utf-8")):
        assert Path(name).exists(), f"No example on the page saves {name}."
        if os.environ.get("REDRAW"):
            shutil.copy(name, page.parent)
