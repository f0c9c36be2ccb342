"""Sketches that are added up over parts of a table, against scikit-learn and SciPy on all of it."""

import numpy as np
import pytest
from scipy import stats
from sklearn import metrics
from support import built_in_metric

from shufflewise._metrics import sketches
from shufflewise._metrics.base import Target

N_ROWS = 3000
N_EDGES = 200


class Part(Target):
    """Its rows count 1 each, so that the sums of parts of unequal size add up."""

    @property
    def weights(self):
        return np.ones(len(self.values))


def summed(sketch, predictions, y, classes=None):
    sums = np.zeros(sketch.size)
    for rows in np.split(np.arange(N_ROWS), [200, 1900]):
        cells, amounts = sketch.entries(predictions[rows], Part(y[rows], y[rows], None, classes))
        sums += np.bincount(cells.ravel(), amounts.ravel(), sketch.size)
    return sums


def draw(decimals):
    """Predictions, which tie if rounded, and a target that follows them."""
    rng = np.random.default_rng(0)
    predictions = rng.normal(size=N_ROWS).round(decimals)
    return predictions, predictions + rng.normal(size=N_ROWS)


@pytest.mark.parametrize("average", ["macro", "weighted"])
def test_f1_is_exact(average):
    predicted, y = (np.digitize(each, [0, 1]) for each in draw(9))
    classes = np.arange(3)
    sketch = sketches.Confusion(
        built_in_metric(f"f1_{average}", Target(y, y, None, classes), "class")
    )
    expected = metrics.f1_score(y, predicted, average=average)
    assert sketch.score(summed(sketch, predicted, y, classes)) == pytest.approx(expected)


def test_pearson_is_exact_far_from_zero():
    predictions, y = (each + 1e9 for each in draw(9))
    metric = built_in_metric("pearson_ic", Target(y, y, None, None), "predict")
    sketch = sketches.Moments(metric, predictions[:100])
    expected = stats.pearsonr(predictions, y).statistic
    assert sketch.score(summed(sketch, predictions, y)) == pytest.approx(expected)


@pytest.mark.parametrize("name", ["roc_auc", "average_precision"])
@pytest.mark.parametrize(("decimals", "widest"), [(9, 0.05), (0, 0.005)])
def test_a_ranking_score_is_within_its_stated_error(name, decimals, widest):
    margins, signal = draw(decimals)
    y, classes = (signal > 1).astype(int), np.arange(2)
    metric = built_in_metric(name, Target(y, y, None, classes), "decision_function")
    sketch = sketches.Histogram(metric, N_EDGES, margins[:500], y[:500])
    sums = summed(sketch, margins, y, classes)
    expected = getattr(metrics, f"{name}_score")(y, margins)
    assert abs(sketch.score(sums) - expected) <= sketch.error(sums) + 1e-12 < widest


def test_spearman_is_within_its_stated_error():
    predictions, y = draw(9)
    metric, bins = (
        built_in_metric("ic", Target(y, y, None, None), "predict"),
        sketches.Bins(N_EDGES, y),
    )
    y_weights = np.bincount(bins.of(y), minlength=bins.count)
    sketch = sketches.RankedBins(metric, N_EDGES, predictions[:500], bins, y_weights)
    sums = summed(sketch, predictions, y)
    expected = stats.spearmanr(predictions, y).statistic
    assert 0 < abs(sketch.score(sums) - expected) <= sketch.error(sums) < 0.06
