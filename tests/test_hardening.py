"""Damaged model files, limits, threads, forks and caches."""

import gzip
import json
import os
import re
import sys
import zipfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import catboost
import lightgbm as lgb
import numpy as np
import pytest
import skops.io
import xgboost as xgb
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from sklearn.linear_model import Ridge
from sklearn.tree import DecisionTreeRegressor
from support import run_python

import shufflewise as sw
from shufflewise._cli.saved_models.loading import load_model
from shufflewise._engines.trees import tree_sums
from shufflewise._models import read_model
from shufflewise._models.xgboost import ubjson
from shufflewise._utils.errors import Unsupported

X = np.random.default_rng(0).integers(0, 9, (300, 3)).astype(float)
y = X[:, 0] % 3 + X[:, 1]
LIGHT = lgb.train(
    {"verbose": -1, "num_leaves": 4, "min_data_per_group": 5},
    lgb.Dataset(X, y, categorical_feature=[0]),
    12,
)
EXTREME = xgb.XGBRegressor(n_estimators=2, max_depth=2).fit(X, y).get_booster()
JOB = """
import numpy as np, shufflewise as sw
from sklearn.ensemble import GradientBoostingRegressor
X = np.random.default_rng(0).normal(size=(3000, 3))
model = GradientBoostingRegressor(n_estimators=12, random_state=0).fit(X, X[:, 0])
def job():
    result = sw.permutation_importance(model, X, X[:, 0], engine="trees", random_state=0)
    return result.importances.sum()
"""


@given(st.data())
def test_a_garbled_tree_is_read_safely_or_refused(data):
    text = LIGHT.model_to_string()
    fields = (
        r"\w+_child|split_feature|threshold|decision_type|num_(?:leaves|cat)|cat_\w+|leaf_value"
    )
    lines = list(re.finditer(rf"(?m)^({fields})=(.*)$", text))
    line = data.draw(st.sampled_from(lines))
    values = line[2].split()
    values[data.draw(st.integers(0, len(values) - 1))] = data.draw(
        st.sampled_from(["0", "1", "2", "-1", "-9", "99999", "nan", ""])
    )
    garbled = text[: line.start(2)] + " ".join(values) + text[line.end(2) :]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(LIGHT, "model_to_string", lambda *_: garbled)
        patch.setattr("shufflewise._engines.trees.FEW_WALKS", 0)
        try:
            kernels = list(tree_sums(read_model(LIGHT), X))
        except Unsupported:
            return
    rows = np.arange(len(X))
    first, second = (sums.shuffled(((0,), (1, 2)), rows[None, ::-1], rows) for sums in kernels)
    np.testing.assert_allclose(first, second, atol=1e-6)


def test_binary_json_reads_as_the_same_models_json_does():
    binary, text = (
        document["learner"]["gradient_booster"]["model"]["trees"]
        for document in (
            ubjson.loads(bytes(EXTREME.save_raw("ubj"))),
            json.loads(EXTREME.save_raw("json")),
        )
    )
    assert len(binary) == len(text) == 2
    for ours, theirs in zip(binary, text, strict=True):
        assert ours["tree_param"] == theirs["tree_param"]
        assert_array_equal(ours["left_children"], theirs["left_children"])
        assert_array_equal(ours["split_conditions"], np.float32(theirs["split_conditions"]))


def test_binary_json_that_is_cut_off_anywhere_is_an_error():
    raw = bytes(EXTREME.save_raw("ubj"))
    for end in range(len(raw)):
        with pytest.raises((ValueError, LookupError)):
            ubjson.loads(raw[:end])


@pytest.mark.parametrize("byte", [0x7F, 0xFF])
def test_a_garbled_byte_is_read_safely_or_refused(byte, monkeypatch):
    """Each byte of the trees is overwritten in turn. The file keeps its length."""
    monkeypatch.setattr("shufflewise._engines.trees.FEW_TREES", 0)
    monkeypatch.setattr("shufflewise._engines.trees.FEW_WALKS", 0)
    raw, outcomes = bytes(EXTREME.save_raw("ubj")), Counter()
    for at in range(raw.index(b"left_children"), raw.index(b"sum_hessian")):
        garbled = raw[:at] + bytes([byte]) + raw[at + 1 :]
        monkeypatch.setattr(EXTREME, "save_raw", lambda _, garbled=garbled: garbled)
        try:
            trees = read_model(EXTREME)
            blocks, walks = tree_sums(trees, X)
        except Unsupported as refusal:
            outcomes[str(refusal).partition(" (")[0]] += 1
        else:
            # The block kernel rounds to a grid that is set by the largest leaf.
            rounding = 1e-5 * abs(trees.value).max()
            np.testing.assert_allclose(blocks.baseline, walks.baseline, atol=rounding)
            outcomes["read"] += 1
    assert outcomes["read"]
    assert outcomes["its nodes do not form trees in top-down order"]
    assert outcomes["it was trained on more than the 3 columns of X"]


def damaged_files(folder):
    light, extreme = LIGHT.model_to_string(), EXTREME.save_raw("json").decode()
    catboost.CatBoostRegressor(2, verbose=0, allow_writing_files=False).fit(X, y).save_model(
        str(folder / "whole")
    )
    circular = DecisionTreeRegressor(max_depth=2).fit(X, y)
    circular.tree_.children_left[1] = 0
    return {
        "cut.txt": light[: len(light) // 3].encode(),
        "circular.txt": re.sub(r"left_child=\d", "left_child=0", light, count=1).encode(),
        "column.txt": re.sub(r"split_feature=\d", "split_feature=7", light, count=1).encode(),
        "cut.json": extreme[:-200].encode(),
        "outside.json": extreme.replace(
            '"left_children":[1', '"left_children":[99999999', 1
        ).encode(),
        "cut.cbm": (folder / "whole").read_bytes()[:400],
        "circular.skops": skops.io.dumps(circular),
        "cut.skops": skops.io.dumps(circular)[:-99],
    }


def test_a_damaged_model_file_is_an_error(tmp_path):
    def refusal(name, content):
        (tmp_path / name).write_bytes(content)
        with pytest.raises(ValueError, match=f"{name} is damaged"):
            load_model(tmp_path / name, allow_pickle=False)

    files = damaged_files(tmp_path)
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(refusal, files, files.values()))


@pytest.mark.skipif(sys.platform != "linux", reason="The caps need Linux")
def test_input_past_a_limit_is_refused_under_a_cap_on_memory_and_time(tmp_path):
    megabytes = gzip.compress(bytes(2**24))
    (tmp_path / "bomb.csv.gz").write_bytes(megabytes * 300)
    with (tmp_path / "huge.csv").open("wb") as file:
        file.truncate(2**33)
    (tmp_path / "wide.csv").write_text(",".join(["y", *map(str, range(30_000))]))
    with (
        zipfile.ZipFile(tmp_path / "bomb.xlsx", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as book,
        book.open("sheet.xml", "w", force_zip64=True) as page,
    ):
        for _ in range(70):
            page.write(bytes(2**24))
    code = """
import resource, sys, pathlib, numpy as np, shufflewise as sw
from scipy import sparse
from sklearn.dummy import DummyRegressor
from shufflewise._files.sheets import open_sheet
resource.setrlimit(resource.RLIMIT_DATA, (2**31, 2**31))
resource.setrlimit(resource.RLIMIT_CPU, (60, 60))
y, here = np.arange(4.0), pathlib.Path()
def measure(X, y=y, **options):
    return sw.permutation_importance(DummyRegressor().fit(X, y), X, y, **options)
for attempt in (
    lambda: measure(np.eye(4), n_repeats=10**9),
    lambda: measure(sparse.csr_array((4, 2**22 + 1))),
    lambda: sw.cluster_features(np.tile(y, (100_001, 1)).T),
    lambda: measure(np.eye(10**5, 1), np.arange(10**5), n_repeats=10**5),
    *(lambda path=path: open_sheet(path, "y") for path in sorted(here.iterdir())),
):
    try:
        attempt()
    except ValueError as error:
        print(error)
"""
    messages = run_python(
        code, cwd=tmp_path, env=os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    ).splitlines()
    expected = [
        "from 1 to 100,000",
        "4,194,304 features",
        "100,000 can be",
        "times the rows",
        "over 4 GiB",
        "over 1 GiB",
        "over 4 GiB",
        "limit is 20,000",
    ]
    assert len(messages) == len(expected)
    for message, part in zip(messages, expected, strict=True):
        assert part in message


@pytest.mark.parametrize("model", [Ridge().fit(X, y), LIGHT, DecisionTreeRegressor().fit(X, y)])
def test_calls_from_several_threads(model):
    rows, target = np.tile(X, (12, 1)), np.tile(y, 12)

    def measure(seed):
        engine = "linear" if isinstance(model, Ridge) else "trees"
        return sw.permutation_importance(
            model, rows, target, scoring="r2", engine=engine, random_state=seed
        ).importances

    with ThreadPoolExecutor(6) as pool:
        assert_array_equal(
            list(pool.map(measure, range(12))), [measure(seed) for seed in range(12)]
        )


@pytest.mark.skipif(not hasattr(os, "fork"), reason="There is no fork here")
def test_calls_after_a_fork():
    code = f"""{JOB}
import multiprocessing
expected = job()
with multiprocessing.get_context("fork").Pool(2) as pool:
    assert pool.starmap(job, [()] * 4) == [expected] * 4
"""
    run_python(code, timeout=120)


def test_several_processes_on_a_cold_cache_and_none_at_all(tmp_path):
    cold = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    nowhere = "import numba.core.caching as caching; caching.CacheImpl._locator_classes.clear()"
    scripts = [f"{JOB}print(job())"] * 2 + [f"{nowhere}{JOB}print(job())"]
    with ThreadPoolExecutor() as pool:
        answers = set(pool.map(lambda code: run_python(code, env=cold), scripts))
    assert len(answers) == 1
    cached = {path.name.partition("-")[0] for path in tmp_path.rglob("*.nbi")}
    assert {f"block_kernel.{name}" for name in ("plan_jobs", "add_leaves", "add_changes")} <= cached
