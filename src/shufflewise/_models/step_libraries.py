"""The libraries whose steps are known, and the branches of any step."""

from shufflewise._models import category_encoders_steps, feature_engine_steps, skrub_steps
from shufflewise._models.branches import Branch
from shufflewise._models.forms import Estimator
from shufflewise._models.steps import is_a

STEP_LIBRARIES = {
    "category_encoders": category_encoders_steps.STEPS,
    "feature_engine": feature_engine_steps.STEPS,
    "skrub": skrub_steps.STEPS,
}
"""By the name of the package."""


def branches_of(step: Estimator) -> list[Branch] | None:
    """Return how a step shares out its columns, or None if it is not known to do so."""
    if is_a(step, "compose", "ColumnTransformer"):
        return _of_column_transformer(step)
    is_picker = isinstance(step, skrub_steps.Picker)
    library = STEP_LIBRARIES.get("skrub" if is_picker else type(step).__module__.partition(".")[0])
    try:
        return library.branches(step) if library else None
    except (AttributeError, LookupError, TypeError, ValueError):
        return None  # Another version of the library may keep its state in another way.


def _of_column_transformer(step: Estimator) -> list[Branch]:
    inputs, spans = step._transformer_to_input_indices, step.output_indices_
    return [
        Branch(inputs[name], range(spans[name].start, spans[name].stop), part)
        for name, part, _ in step.transformers_
        if len(inputs[name]) and part != "drop"
    ]
