"""Real model files for the command, loaded without the seconds that a trial process takes."""

import joblib
import pytest
import skops.io

from shufflewise._files import model_files


@pytest.fixture
def saved(tmp_path_factory, monkeypatch):
    """Return a function that saves a model by its suffix, and returns the options that use it."""

    def try_here(path, allow_pickle):
        model_files._check(model_files._load(path, allow_pickle))

    monkeypatch.setattr(model_files, "_try_in_another_process", try_here)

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
