"""scikit-learn's own tests of permutation_importance, as installed, run against ours."""

import pytest
from sklearn.inspection.tests import test_permutation_importance as suite

import shufflewise as sw

globals().update({name: test for name, test in vars(suite).items() if name.startswith("test_")})


@pytest.fixture(autouse=True)
def _ours(monkeypatch):
    monkeypatch.setattr(suite, "permutation_importance", sw.permutation_importance)
