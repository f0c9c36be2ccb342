"""From a threshold to the features that stay, for the selector and the command alike."""

from dataclasses import replace

from shufflewise._data.conditional import redundant
from shufflewise._measure.scorers import names_several
from shufflewise._selection.narrowing import Task
from shufflewise._selection.smallest import smallest
from shufflewise._selection.survey import ONE_SCORE
from shufflewise._selection.thresholds import Choice, Threshold, above_threshold
from shufflewise._utils.errors import BadInput
from shufflewise._utils.wording import listed


def select(task: Task, threshold: Threshold, max_features: int | None) -> Choice:
    if names_several(task.plan.options.scoring):
        raise BadInput(ONE_SCORE)
    if task.plan.method == "conditional":
        task = _without_redundant(task)
    if threshold == "smallest":
        return smallest(task, max_features)
    return above_threshold(task, threshold, max_features)


def _without_redundant(task: Task) -> Task:
    """Features that determine each other cannot be measured until the spare ones are gone."""
    spare = redundant(task.sample, task.features)
    if not spare:
        return task
    note = f"Removed before measuring, as the other features hold the same: {listed(spare)}."
    task = task.with_features(task.features.keys() - spare)
    return replace(task, sample=replace(task.sample, notes=(*task.sample.notes, note)))
