import signal

import joblib
import numpy as np
import pandas as pd
import pytest
import skops.io
from hypothesis import HealthCheck, settings

from shufflewise._cli.saved_models import loading

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=25,
    suppress_health_check=list(HealthCheck),
)
settings.register_profile("thorough", settings.get_profile("seeded"), max_examples=400)
settings.load_profile("seeded")


# A test run that was started in the background would ignore Ctrl-C, and so would its children.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture
def data():
    """a matters most, then b, then c. d is noise."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(240, 4)), columns=list("abcd"))
    return X, 3 * X.a + 2 * X.b + X.c + rng.normal(size=len(X))


@pytest.fixture
def frame(data):
    X, y = data
    X = X.round(3).assign(
        b=np.where(X.b > 0, "up", "down"), d=X.d.round(3).mask(X.index % 9 == 0), same=1
    )
    return X.assign(y=y.round(3)).sort_values("y", ignore_index=True)


@pytest.fixture
def file(frame, tmp_path):
    frame.to_csv(tmp_path / "data.csv", index=False)
    return tmp_path / "data.csv"


@pytest.fixture
def saved(tmp_path_factory, monkeypatch):
    """Return a function that saves a model by its suffix, and returns the options that use it."""

    def try_here(path, allow_pickle):
        loading._check(loading._load(path, allow_pickle))

    monkeypatch.setattr(loading, "_try_in_another_process", try_here)

    def save(model, suffix="pkl"):
        path = tmp_path_factory.mktemp("model") / f"model.{suffix}"
        if suffix.startswith("pkl"):
            joblib.dump(model, path)
        elif suffix == "skops":
            skops.io.dump(model, path)
        elif suffix == "catboost.json":
            model.save_model(str(path), format="json")
        else:
            getattr(model, "booster_", model).save_model(str(path))
        return "--target", "y", "--model", path, "--repeats", 1, "--allow-pickle"

    return save


@pytest.fixture
def sales():
    """A small table with accents, quotes, delimiters and gaps in its cells."""
    rng = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "Städte": pd.Categorical(
                rng.choice(["Zürich", "NA", "São Paulo; Sé", 'Le "Mans", FR'], 40)
            ),
            "price": (rng.random(40) * 9000 - 900).round(2),
            "stock": rng.integers(1, 900_000, 40).astype(float),
            "rate": np.where(np.arange(40) % 9, rng.integers(0, 1000, 40) / 1000, np.nan),
            "Sales": rng.normal(size=40).round(2),
        }
    )
