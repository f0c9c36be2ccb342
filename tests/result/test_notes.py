"""A note names Python options in the library, flags in the command, and neither on the page."""

import copy
import html
import json
import pickle
import re

import numpy as np
import pandas as pd
import pytest
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import Ridge
from sklearn.metrics import make_scorer
from support import LABELS, command, error_of, make_panel

import shufflewise as sw

FLAG = re.compile(r"--[a-z]")
PYTHON_OPTION = re.compile(r"(?<![\w-])[a-z_]+=|[Pp]ass [a-z]|sample_weight|n_repeats")


def sentences_on(page):
    """Return the page's answer and notes, without the command line that it records."""
    return html.unescape(" ".join(re.findall(r"<(?:p|li)>(.*?)</(?:p|li)>", page)))


def uneven_with_twins():
    rng = np.random.default_rng(0)
    a = rng.normal(size=400)
    return pd.DataFrame({"a": a, "twin": 2 * a, "y": rng.random(400) < 0.1})


def uneven_classes():
    frame = uneven_with_twins()
    return sw.cross_importance(DummyClassifier(), frame, "y", cv=2, random_state=0)


def own_scorer():
    frame = uneven_with_twins()
    return sw.cross_importance(
        Ridge(), frame, "y", cv=2, scoring=make_scorer(lambda y, p: -abs(y - p).mean())
    )


def long_memory():
    X, y = make_panel(60)
    y = y.groupby(X.ticker).cumsum()
    model = Ridge().fit(X[["value", "noise", "macro"]], y)
    return sw.permutation_importance(model, X, y, **LABELS)


@pytest.mark.parametrize(
    ("measure", "advice", "finding"),
    [
        (uneven_classes, 'scoring="roc_auc"', "classes are uneven"),
        (uneven_classes, 'feature_groups="auto"', "Twins share credit"),
        (own_scorer, "intervals=True", "There are no intervals"),
        (long_memory, "pass horizon", "cannot tell how far ahead"),
    ],
)
def test_the_library_names_options_and_its_page_does_not(measure, advice, finding):
    result = measure()
    assert advice in " ".join(result.notes)
    assert not FLAG.search(" ".join(result.notes))
    assert json.loads(json.dumps(result.notes)) == result.notes
    page = sentences_on(result.to_html())
    assert finding in page
    assert not FLAG.search(page)
    assert not PYTHON_OPTION.search(page)


def test_a_bad_threshold_is_offered_the_commands_choices(file):
    options = "--target", "y", "--out", file.with_name("kept.csv"), "--threshold", "high"
    assert '--threshold must be a number, "mean", ' in error_of("select", file, *options)


def test_a_copy_keeps_its_wording_for_the_page():
    result = uneven_classes()
    for other in (pickle.loads(pickle.dumps(result)), copy.deepcopy(result)):
        assert other.notes == result.notes
        assert sentences_on(other.to_html()) == sentences_on(result.to_html())


def test_the_command_names_flags_and_its_page_does_not(tmp_path):
    frame = uneven_with_twins().assign(row_id=range(400))
    frame["age"] = np.where(frame.index % 20, 20 + frame.index * 7 % 50, -999)
    frame.to_csv(file := tmp_path / "data.csv", index=False)
    out, page = tmp_path / "out.json", tmp_path / "page.html"
    options = "--target", "y", "--model", "linear", "--scoring", "accuracy", "--cv", 2
    done = command("run", file, *options, "--out", out, "--report", page)
    for notes in (" ".join(done.out.split()), " ".join(json.loads(out.read_text())["notes"])):
        for flag in ("--scoring roc_auc", "--together auto", "--features", "--missing"):
            assert flag in notes
        assert not PYTHON_OPTION.search(notes)
    shown = sentences_on(page.read_text())
    assert "looks like a code for missing" in shown
    assert not FLAG.search(shown)
    assert not PYTHON_OPTION.search(shown)


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ("--repeats 0", "--repeats must be"),
        ("--engine trees", 'Use --engine "auto"'),
        ("--scoring r3", '--scoring "r3" is not'),
        ("--period month", "Pass --horizon"),
        ("--period month --asset ticker", "suggest --horizon 3"),
        ("--method refit --engine linear", "so --engine must be"),
        ("--within value", "(--within, --period)"),
        ("--period month --asset ticker --horizon 30", "Use a larger --min-train"),
        ("--period month --horizon 3 --min-train 99", "Error: Too few periods"),
        ("--period row", "Pass --order-by in place of --period"),
    ],
)
def test_the_librarys_errors_reach_the_command_with_flags(tmp_path, options, expected):
    X, y = make_panel(horizon=3)
    X.assign(y=y, row=X.index).to_csv(file := tmp_path / "data.csv", index=False)
    error = error_of("run", file, "--target", "y", "--model", "linear", *options.split())
    assert expected in error
    assert not PYTHON_OPTION.search(error)
