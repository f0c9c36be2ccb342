"""Telling apart the kinds of step in a pipeline, without importing their libraries."""

from shufflewise._models.forms import Estimator, is_exactly

SELECTORS = (
    *("VarianceThreshold", "SelectKBest", "SelectPercentile", "SelectFpr", "SelectFdr"),
    *("SelectFwe", "GenericUnivariateSelect", "SelectFromModel", "RFE", "RFECV"),
    "SequentialFeatureSelector",
)


def is_a(part: Estimator, module: str, *names: str) -> bool:
    """Return whether a model or a step is exactly of one of these classes of scikit-learn."""
    return is_exactly(part, f"sklearn.{module}", *names)


def is_pipeline(part: Estimator) -> bool:
    """feature-engine's own pipeline differs only if a step drops rows, from the target too."""
    if is_exactly(part, "feature_engine.pipeline", "Pipeline"):
        return not changes_training_rows(part)
    return is_a(part, "pipeline", "Pipeline") or is_exactly(part, "imblearn.pipeline", "Pipeline")


def changes_training_rows(pipeline: Estimator) -> bool:
    """Return whether a step may add or drop rows on their way to the last one's `fit`."""
    methods = ("fit_resample", "transform_x_y")
    return any(hasattr(step, name) for _, step in pipeline.steps[:-1] for name in methods)


def is_selector(step: Estimator) -> bool:
    is_ours = is_exactly(step, "shufflewise", "SelectByShuffling")
    return is_ours or is_a(step, "feature_selection", *SELECTORS)


def is_idle(step: Estimator) -> bool:
    return step is None or (isinstance(step, str) and step == "passthrough")


def acting_steps(pipeline: Estimator, stop: int | None = None) -> list[Estimator]:
    """Return the steps before `stop` that act at prediction.

    imbalanced-learn runs its samplers only in training.
    """
    steps = [step for _, step in pipeline.steps[:stop] if not is_idle(step)]
    if is_a(pipeline, "pipeline", "Pipeline"):
        return steps
    return [step for step in steps if not hasattr(step, "fit_resample")]
