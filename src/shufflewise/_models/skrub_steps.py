"""The steps of skrub.

Joiners are not named here. Nor is GapEncoder, which starts from what its earlier calls found.
"""

from dataclasses import dataclass
from itertools import pairwise

from shufflewise._models.branches import TIDIED, Branch, Names, StepLibrary
from shufflewise._models.expected import NUMBER, OPAQUE
from shufflewise._models.forms import Estimator, is_exactly, starts

TIDIERS = ("CleanNullStrings", "CleanCategories", "ToCategorical", "ToStr")
HANDING_ON = ("PassThrough", "DropUninformative")
ENCODERS = (
    *("ToFloat", "ToDatetime", "DurationToFloat", "DatetimeEncoder", "StringEncoder"),
    *("MinHashEncoder", "CatEncoder", "Drop"),
)
"""Like the two kinds above, each of these takes one column."""
PIPELINES = ("TableVectorizer", "Cleaner")
PICKERS = {"SelectCols": "columns_", "DropCols": "kept_cols_", "DropSimilar": "all_outputs_"}
"""The attribute in which each has the columns that it keeps."""
OTHERS = (
    *("ApplyToCols", "ApplyToEachCol", "ApplyToSubFrame", "CheckInputDataFrame"),
    *("SquashingScaler", "SimilarityEncoder"),
)


@dataclass(frozen=True)
class Picker:
    """Stands for a step that picks columns by name, once the names that it is given are known."""

    feature_names_in_: Names
    picked: Names

    @property
    def n_features_in_(self) -> int:
        return len(self.feature_names_in_)


def _is(step: Estimator, *names: str) -> bool:
    """Most of these classes are to be found only in the private modules that define them."""
    module = type(step).__module__
    return module.startswith("skrub.") and is_exactly(step, module, *names)


def picked_by(step: Estimator) -> Names:
    """Return the columns that a step picks, if it is of a kind that does not record the others."""
    return list(getattr(step, PICKERS[type(step).__name__], [])) if _is(step, *PICKERS) else []


def inside_cleaner(step: Estimator) -> Estimator:
    """Return a fitted Cleaner's pipeline, which alone records its columns, or else the step."""
    return getattr(step, "_pipeline", step) if _is(step, "Cleaner") else step


def _is_row_wise(part: Estimator) -> bool:
    """Selectors of columns, which are found among the settings, act only in training."""
    is_selector = type(part).__module__.startswith("skrub.selectors.")
    return is_selector or _is(part, *TIDIERS, *HANDING_ON, *ENCODERS, *PIPELINES, *PICKERS, *OTHERS)


def _branches(step: Estimator) -> list[Branch] | None:
    if isinstance(step, Picker):
        return [Branch(_positions(step, step.picked), range(len(step.picked)))]
    if _is(step, *TIDIERS, *HANDING_ON):
        return [Branch([0], [0], takes=TIDIED if _is(step, *TIDIERS) else None)]
    if _is(step, "ApplyToCols"):
        return _branches(step._wrapped_transformer)
    if _is(step, "ApplyToEachCol"):
        return _of_each_column(step)
    if _is(step, "ApplyToSubFrame"):
        return _of_sub_frame(step)
    if _is(step, *PIPELINES):
        inputs = range(step._pipeline.n_features_in_)
        return [Branch(inputs, range(len(step.all_outputs_)), step._pipeline)]
    if _is(step, "CheckInputDataFrame"):
        return [Branch(range(step.n_features_in_), range(step.n_features_in_))]
    if _is(step, "SquashingScaler"):
        return [Branch([j], [j], takes=NUMBER) for j in range(step.n_features_in_)]
    if _is(step, "SimilarityEncoder"):
        start = starts([len(levels) for levels in step.categories_])
        return [Branch([j], range(*span), takes=OPAQUE) for j, span in enumerate(pairwise(start))]
    return None


def _positions(step: Estimator, names: Names) -> list[int]:
    position = {name: j for j, name in enumerate(step.feature_names_in_)}
    return [position[name] for name in names]


def _of_each_column(step: Estimator) -> list[Branch]:
    """A column's outputs take its place, or follow it if it is kept."""
    branches, kept, places, n_outputs = [], [], [], 0
    for j, name in enumerate(step.feature_names_in_):
        inner = step.transformers_.get(name)
        if inner is None or step.keep_original:
            kept.append(j)
            places.append(n_outputs)
            n_outputs += 1
        if width := len(step.input_to_outputs_.get(name, ())):
            branches.append(Branch([j], range(n_outputs, n_outputs + width), inner))
            n_outputs += width
    return [Branch(kept, places), *branches]


def _of_sub_frame(step: Estimator) -> list[Branch]:
    """The outputs follow all the columns that are kept."""
    n_kept = len(step.all_outputs_) - len(step.created_outputs_)
    created = range(n_kept, len(step.all_outputs_))
    return [
        Branch(_positions(step, step.all_outputs_[:n_kept]), range(n_kept)),
        Branch(_positions(step, step.used_inputs_), created, step.transformer_),
    ]


STEPS = StepLibrary(_is_row_wise, _branches)
