import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.stats import rankdata

from shufflewise._utils.errors import Undefined
from shufflewise._utils.ranking import Ranking

NEAR_TIES = [-1.0, -0.0, 0.0, 1.0, np.nextafter(1, 2), np.nextafter(1, 0), 2.5, 1e300]


@given(st.integers(0, 2**16), st.integers(1, 3), st.integers(2, 40), st.booleans())
def test_ranks_and_weights_are_those_of_comparing_every_pair(seed, n_vectors, n_rows, has_ties):
    rng, shape = np.random.default_rng(seed), (n_vectors, n_rows)
    scores = rng.choice(NEAR_TIES, shape) if has_ties else rng.normal(size=shape)
    weights, ranking = rng.random(n_rows), Ranking(scores)
    own, other = scores[:, :, None], scores[:, None, :]
    by_place = ranking.by_place(weights)
    assert_allclose(ranking.by_row(ranking.at_or_below(by_place)), (other <= own) @ weights)
    assert_allclose(ranking.by_row(ranking.at_or_above(by_place)), (other >= own) @ weights)
    leads = (other < own) @ weights - (other > own) @ weights
    assert_allclose(ranking.by_row(ranking.lead(by_place)), leads, atol=1e-12)
    centred = np.broadcast_to(ranking.centred_ranks(None), shape)
    assert_allclose(
        ranking.by_row(centred), (2 * rankdata(scores, axis=1) - 1) / n_rows - 1, atol=1e-12
    )


def test_a_score_that_is_not_finite_has_no_rank():
    with pytest.raises(Undefined, match="NaN or infinity"):
        Ranking(np.array([[1.0, np.inf]]))
