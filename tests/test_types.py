"""What a type checker, and so an editor, makes of a user's script."""

import inspect
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

import shufflewise as sw
from shufflewise._utils.keywords import CrossKeywords, Keywords

ROOT = Path(__file__).parents[1]
SCRIPT = """
from typing import assert_type

import shufflewise as sw

def one(model: object, X: object, y: object) -> float: return 0.0
def several(model: object, X: object, y: object) -> dict[str, float]: return {}

model = X = y = object()
Results = sw.Comparison
"""
CALLS = """
assert_type(measure(model, X, y), sw.Importance)
assert_type(measure(model, X, y, scoring="r2", n_repeats="exact").baseline_score, float)
assert_type(measure(model, X, y, scoring=one), sw.Importance)
assert_type(measure(model, X, y, scoring=["r2", "ic"], n_jobs=2), Results)
assert_type(measure(model, X, y, scoring=("r2", "ic")), Results)
assert_type(measure(model, X, y, scoring={"r2", "ic"}), Results)
assert_type(measure(model, X, y, scoring={"mine": one, "r2": "r2"}), Results)
assert_type(measure(model, X, y, scoring=several), Results)
measure(model, X, y).to_fram()  # wrong
measure(model, X, y, scoring=["r2"]).baseline_score  # wrong
measure(model, X, y, n_repeat=3)  # wrong
measure(model, X, y, engine="fast")  # wrong
"""


def test_mypy_finds_the_mistakes_in_a_users_script_and_no_others(tmp_path):
    names = ("sw.permutation_importance", "sw.cross_importance")
    script = SCRIPT + "".join(CALLS.replace("measure", name) for name in names)
    (path := tmp_path / "script.py").write_text(script)
    done = subprocess.run(
        [sys.executable, "-m", "mypy", path],
        cwd=ROOT,  # Its settings and cache keep this quick.
        env=os.environ | {"MYPYPATH": str(ROOT / "src")},
        capture_output=True,
        text=True,
        check=False,
    )
    found = {int(line) for line in re.findall(r"script\.py:(\d+): error", done.stdout)}
    wrong = {n for n, line in enumerate(script.splitlines(), 1) if line.endswith("# wrong")}
    assert found == wrong, done.stdout + done.stderr


@pytest.mark.parametrize(
    ("function", "keywords"),
    [(sw.permutation_importance, Keywords), (sw.cross_importance, CrossKeywords)],
)
def test_the_overloads_take_the_keywords_of_the_signature(function, keywords):
    parameters = inspect.signature(function).parameters.values()
    expected = {each.name: each.annotation for each in parameters if each.kind is each.KEYWORD_ONLY}
    del expected["scoring"]
    assert keywords.__annotations__ == expected
