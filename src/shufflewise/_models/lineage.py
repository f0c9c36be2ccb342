"""Which input column each output of a pipeline's steps depends on."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from shufflewise._models.branches import Branch, Names, n_outputs_in
from shufflewise._models.forms import Estimator
from shufflewise._models.makers import works_row_by_row
from shufflewise._models.sklearn_steps import sources
from shufflewise._models.skrub_steps import Picker, inside_cleaner, picked_by
from shufflewise._models.step_libraries import branches_of
from shufflewise._models.steps import acting_steps, is_a, is_pipeline
from shufflewise._utils.arrays import Array

MIXED = -1
"""What stands for the owner of a column that may depend on several, or on other rows."""
UNCOUNTED = 0
"""What stands for a number of columns that nothing records."""


@dataclass(frozen=True)
class Lineage:
    """Where the columns that leave some steps come from."""

    owners: Array
    """The one input behind each output, or MIXED. Empty if all are mixed and uncounted."""
    mixed: Array
    """The sorted inputs that reach a step that is not known to work column by column."""
    culprit: str
    """The class name of the first such step, or nothing."""


def lineage_of(steps: Sequence[Estimator], n_inputs: int, n_outputs: int = UNCOUNTED) -> Lineage:
    tracer = _Tracer()
    owners = tracer.through_all(
        with_known_inputs(steps, is_start=True), np.arange(n_inputs), n_outputs
    )
    return Lineage(owners, np.array(sorted(tracer.mixed), np.intp), tracer.culprit)


def n_inputs_of(part: Estimator) -> int:
    """Return how many columns a step or a model was fitted on, or UNCOUNTED."""
    if is_pipeline(part):
        return n_inputs_of(next(iter(acting_steps(part)), None))
    return int(getattr(part, "n_features_in_", None) or UNCOUNTED)


def with_known_inputs(steps: Sequence[Estimator], is_start: bool = False) -> list[Estimator]:
    """Swap each step that does not record the columns that it is given for one that does.

    At the start of a model, the columns that a step picks count as all the model's inputs.
    """
    swapped = list(map(inside_cleaner, steps))
    for k, step in enumerate(steps):
        if picked := picked_by(step):
            given = _names_out(steps[k - 1]) if k else picked if is_start else []
            swapped[k] = Picker(given, picked) if set(picked) <= set(given) else step
    return swapped


class _Tracer:
    """Follows columns through steps, and notes those that get mixed.

    Each method takes the owners of what a step receives, and returns those of what it gives.
    `n_outputs` is what the next step expects, since an unknown step does not say what it gives.
    """

    def __init__(self) -> None:
        self.mixed: set[int] = set()
        self.culprit = ""

    def through_all(self, steps: Sequence[Estimator], owners: Array, n_outputs: int) -> Array:
        widths = [*map(n_inputs_of, steps), n_outputs][1:]
        for step, width in zip(steps, widths, strict=True):
            owners = self._through(step, owners, width)
        return owners

    def _through(self, step: Estimator, owners: Array, n_outputs: int) -> Array:
        if is_a(step, "frozen", "FrozenEstimator"):
            return self._through(step.estimator, owners, n_outputs)
        if is_pipeline(step):
            return self.through_all(with_known_inputs(acting_steps(step)), owners, n_outputs)
        if not len(owners) or n_inputs_of(step) not in (len(owners), UNCOUNTED):
            return self._mix(step, owners, n_outputs)
        if is_a(step, "pipeline", "FeatureUnion"):
            return self._through_union(step, owners, n_outputs)
        branches = branches_of(step)
        if branches is not None and n_outputs in (n_outputs_in(branches), UNCOUNTED):
            return self._through_branches(step, branches, owners)
        found = sources(step, len(owners))
        if found is not None:
            return owners[found]
        if (owners == owners[0]).all() and works_row_by_row(step):
            n_outputs = n_outputs or len(_names_out(step))
            if n_outputs:
                return np.full(n_outputs, owners[0])
        return self._mix(step, owners, n_outputs)

    def _through_union(self, step: Estimator, owners: Array, n_outputs: int) -> Array:
        """One branch of unknown width has the columns that the others leave."""
        parts = [part for _, part in step.transformer_list if part != "drop"]
        outputs = [self._through(part, owners, UNCOUNTED) for part in parts]
        uncounted = [k for k, each in enumerate(outputs) if not len(each)]
        n_left = n_outputs - sum(map(len, outputs))
        if len(uncounted) == 1 and n_left >= 0:
            outputs[uncounted[0]] = np.full(n_left, MIXED)
        elif uncounted and not (n_outputs and n_left == 0):
            return self._mix(step, owners, n_outputs)
        return np.concatenate(outputs)

    def _through_branches(self, step: Estimator, branches: list[Branch], owners: Array) -> Array:
        outputs = np.full(n_outputs_in(branches), MIXED)
        is_row_wise = any(branch.takes for branch in branches) and works_row_by_row(step)
        for branch in branches:
            given, width = owners[list(branch.inputs)], len(branch.outputs)
            if not width:
                continue
            if branch.takes is None:
                found = self._through(branch.step, given, width)
                found = found if len(found) == width else self._mix(branch.step, given, width)
            elif is_row_wise and (given == given[0]).all():
                found = given[0]
            else:
                found = self._mix(step, given, width)
            outputs[list(branch.outputs)] = found
        return outputs

    def _mix(self, step: Estimator, owners: Array, n_outputs: int) -> Array:
        self.mixed.update(owners[owners != MIXED].tolist())
        self.culprit = self.culprit or type(step).__name__
        return np.full(n_outputs or len(_names_out(step)), MIXED)


def _names_out(step: Estimator) -> Names:
    """Return the columns that a step gives, or none. Only a library's own word is taken for it."""
    try:
        if not works_row_by_row(step):
            return []
        return picked_by(step) or list(step.get_feature_names_out())
    except (AttributeError, TypeError, ValueError):
        return []
