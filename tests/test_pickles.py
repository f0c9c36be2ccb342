"""Pickles from an earlier release load and work, and new ones name only public paths."""

import copy
import gzip
import io
import pickle
import pickletools
import re
import warnings
from importlib.metadata import version
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest
import skops.io
from matplotlib.figure import Figure
from packaging.version import Version
from sklearn.base import clone
from sklearn.exceptions import InconsistentVersionWarning
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeRegressor
from support import LABELS, make_panel

import shufflewise as sw

PUBLIC = {"shufflewise", "Importance", "SelectByShuffling", "WalkForward"}


@pytest.fixture(scope="module")
def old():
    """What `pickles/make.py` wrote under release 0.1.0."""
    with gzip.open(Path(__file__).parent / "pickles" / "0.1.0.pickle.gz") as file:
        for library, made_with in pickle.load(file).items():
            if Version(version(library)).release[:2] < Version(made_with).release[:2]:
                pytest.skip(f"{library} need not read pickles from its later version {made_with}")
        with warnings.catch_warnings(action="ignore", category=InconsistentVersionWarning):
            return pickle.load(file)


def headline(result):
    return re.search(r'<div class="answer">(.*?)</div>', result.to_html())[1]


def test_an_old_pipeline_transforms_predicts_and_refits(old):
    X, pipeline = pd.DataFrame(old["X"]), old["pipeline"]
    assert list(pipeline[0].transform(X)) == old["columns"] != list(X)
    np.testing.assert_allclose(pipeline.predict(X), old["predictions"])
    assert pipeline[0].feature_names_in_[np.array([1, 0])].tolist() == ["b", "a"]
    assert "signal" in str(pipeline[0].importance_)
    assert clone(pipeline).fit(X, X.b)[0].get_feature_names_out() == ["b"]


@pytest.mark.parametrize("name", ["panel", "unskilled", "own scorer", "from scores"])
def test_an_old_result_keeps_its_numbers_and_makes_a_page(old, name):
    result, expected = old["results"][name], pd.DataFrame(old["frames"][name])
    pd.testing.assert_frame_equal(result.to_frame(), expected, check_names=False)
    assert str(result).startswith(f"Drop in {result.scoring}")
    assert result.notes
    assert "--" not in " ".join(result.notes)
    shown = re.findall(r"<li>(.*?)</li>", result.to_html())
    assert len(shown) == len(result.notes)
    assert "pass " not in " ".join(shown)


def test_an_old_panel_has_every_plot_and_a_hit_rate(old):
    result = old["results"]["panel"]
    for kind in ("importance", "impurity", "clusters", "over_time", "baseline"):
        assert result.plot(kind, ax=Figure().subplots()).has_data()
    leads = result.baseline_by_split - 0.5
    assert result.hit_rate == (leads > 0).mean()
    assert result.information_ratio == pytest.approx(leads.mean() / leads.std())
    assert result.notes[-1].endswith('pass feature_groups="auto".')


def test_an_old_doubt_about_skill_is_in_the_headline(old):
    assert "no better than chance" in headline(old["results"]["unskilled"])


def test_an_old_splitter_splits_alike(old):
    folds = old["splitter"].split(groups=old["periods"])
    assert [[part.tolist() for part in fold] for fold in folds] == old["folds"]


@pytest.fixture(scope="module")
def new():
    X, y = make_panel(24, 12)
    X = X.assign(twin=2 * X.value)
    splitter, tree = sw.WalkForward(refit_every=8), DecisionTreeRegressor(max_depth=2)
    result = sw.cross_importance(tree, X, y, cv=splitter, **LABELS)
    X = X[["value", "twin", "noise", "macro"]]
    pipeline = make_pipeline(sw.SelectByShuffling(Ridge(), random_state=0), Ridge()).fit(X, y)
    search = GridSearchCV(pipeline, {}, cv=2).fit(X, y)
    return {"X": X, "result": result, "splitter": splitter, "pipeline": pipeline, "search": search}


def test_pickles_name_only_public_paths(old, new):
    everything = [old, new, new["result"].notes, clone(new["pipeline"])]
    for protocol in (2, pickle.HIGHEST_PROTOCOL):
        operations = pickletools.genops(pickle.dumps(everything, protocol))
        texts = [argument for _, argument, _ in operations if isinstance(argument, str)]
        words = {word for text in texts for word in text.split()}
        assert words >= PUBLIC
        assert not {word for word in words if word.startswith("shufflewise.")}


def through_joblib(value):
    joblib.dump(value, file := io.BytesIO())
    return joblib.load(io.BytesIO(file.getvalue()))


@pytest.mark.parametrize("copied", [through_joblib, copy.deepcopy])
def test_a_copy_is_whole(new, copied):
    other = copied(new)
    pd.testing.assert_frame_equal(other["result"].to_frame(), new["result"].to_frame())
    assert str(other["result"]) == str(new["result"])
    assert repr(other["splitter"]) == repr(new["splitter"])
    assert other["pipeline"].feature_names_in_[np.array([1])].tolist() == ["twin"]
    assert (other["search"].predict(new["X"]) == new["search"].predict(new["X"])).all()


def test_skops_names_only_public_paths_and_loads_them(new):
    """The selector is unfitted: skops cannot save the pandas objects in a result."""
    selector = sw.SelectByShuffling(Ridge(2.0), cv=new["splitter"], period="month")
    saved = skops.io.dumps(selector)
    types = skops.io.get_untrusted_types(data=saved)
    assert types == ["shufflewise.SelectByShuffling", "shufflewise.WalkForward"]
    assert repr(skops.io.loads(saved, trusted=types)) == repr(selector)
