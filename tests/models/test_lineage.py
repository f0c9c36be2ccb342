import numpy as np
import pytest
from sklearn import preprocessing as pre
from sklearn.compose import make_column_transformer as by_column
from sklearn.decomposition import PCA
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.kernel_approximation import AdditiveChi2Sampler
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline, make_union

from shufflewise._models.lineage import MIXED
from shufflewise._models.pipelines import unwrap

OWN = pre.FunctionTransformer(lambda X: np.asarray(X)[:, :1] - np.asarray(X).mean())
SCALE = pre.StandardScaler()


@pytest.mark.parametrize(
    ("steps", "owners", "mixed", "culprit"),
    [
        ([by_column((SCALE, ["c", "a"]))], [2, 0], [], ""),
        ([by_column((PCA(1), ["a", "b"]), (SCALE, ["b", "d"]))], [MIXED, 1, 3], [0, 1], "PCA"),
        ([by_column((OWN, ["a"]), (SCALE, ["c"])), SCALE], [MIXED, 2], [0], "FunctionTransformer"),
        ([by_column((PCA(1), ["a", "b"]), (SCALE, ["d"])), OWN], [MIXED], [0, 1, 3], "PCA"),
        (
            [by_column((make_union(OWN, SCALE), ["a", "b"]))],
            [MIXED, 0, 1],
            [0, 1],
            "FunctionTransformer",
        ),
        (
            [by_column((make_union(OWN, SCALE, OWN), ["a", "b"]), (SCALE, ["d"]))],
            [MIXED] * 4 + [3],
            [0, 1],
            "FunctionTransformer",
        ),
        ([by_column((TfidfVectorizer(), "text"), (SCALE, ["b"]))], [4, 4, 4, 1], [], ""),
        ([by_column((make_pipeline(pre.SplineTransformer(), PCA(2)), ["b"]))], [1, 1], [], ""),
        ([by_column((pre.Binarizer(), ["b", "d"])), AdditiveChi2Sampler()], [1, 3] * 3, [], ""),
    ],
)
def test_only_what_reaches_an_unknown_step_is_mixed(data, steps, owners, mixed, culprit):
    X, y = data
    X = X[list("abcd")].assign(text=np.where(X.a > 0, "red wine", "red rose"))
    lineage = unwrap(make_pipeline(*steps, Ridge()).fit(X, y)).lineage(5)
    assert lineage.owners.tolist() == owners
    assert lineage.mixed.tolist() == mixed
    assert lineage.culprit == culprit
