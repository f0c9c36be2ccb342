"""Effects beside scikit-learn's partial dependence: warm, on one core, and on the same grids."""

from functools import partial

from numpy.testing import assert_allclose
from sklearn.inspection import partial_dependence
from timing import Row, cores, once, versus, warm
from workloads import HEADLINE

import shufflewise as sw


def effects():
    """Times faster than `partial_dependence`, with the importances included in our time"""
    model, X, y = HEADLINE.fitted()
    rival = partial(partial_dependence, model, X, method="brute")
    with cores(1):
        ours, found = warm(lambda: sw.permutation_importance(model, X, y, effects=True))
        theirs = 0
        for j, (_, curve) in enumerate(found.effects.groupby("feature", sort=False)):
            seconds, expected = once(partial(rival, [j], custom_values={j: curve["value"]}))
            assert_allclose(curve["prediction"], expected["average"][0], atol=1e-9)
            theirs += seconds
    name = f"Effects at {len(curve)} values, {HEADLINE.name} ({len(X):,} × {X.shape[1]})"
    yield Row(name, versus(ours, theirs), theirs / ours, at_least=100)
