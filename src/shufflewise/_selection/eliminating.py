"""Ranking features by measuring them, removing the weakest, and measuring again."""

from collections.abc import Hashable, Sequence
from dataclasses import replace
from math import ceil

import numpy as np

from shufflewise._selection.narrowing import Task
from shufflewise._selection.survey import Ranking, Survey

STEP_REPEATS = 3
"""With more, the rows are nearly all of the noise in a drop, and a ranking gains little."""
FEWEST_LEFT, MOST_LEFT = 1 / 4, 1 / 2
"""The shares of the features that one step may leave."""
TOO_FEW = 2
"""A step that leaves no more features is not worth its fits: it could only swap two."""
MARGIN = 2
"""Between those, a step leaves so many times the features that are plainly useful."""


def for_steps(task: Task) -> Task:
    """Return the task with no more repeats than a ranking needs, and no intervals."""
    n_repeats = task.plan.options.n_repeats
    n_repeats = n_repeats if n_repeats == "exact" else min(n_repeats, STEP_REPEATS)
    return task.with_options(n_repeats=n_repeats, intervals=False)


def eliminate(survey: Survey, stuck: Sequence[Hashable], down_to: int = 1) -> Ranking:
    """Rank the features of a first survey. The `stuck` ones come first, and are never removed.

    It ends once most of those left are plainly useful and none has a twin, or once the next step
    would leave no more than `down_to`. The counts that it returns are those of the first survey.
    """
    survey = replace(survey, task=for_steps(survey.task))
    first = ranking = survey.ranking()
    is_stuck = set(stuck)
    removed: list[Hashable] = []
    while True:
        free = [name for name in ranking.features if name not in is_stuck]
        n_useful = len(set(ranking.features[: ranking.n_useful]) - is_stuck)
        n_left = np.clip(MARGIN * n_useful, FEWEST_LEFT * len(free), MOST_LEFT * len(free))
        n_left = min(ceil(n_left), len(free) - ranking.n_spare)
        is_settled = n_useful > MOST_LEFT * len(free) and not survey.kin.twins.groups
        if is_settled or n_left <= max(TOO_FEW, down_to - len(stuck)):
            return first._replace(features=[*stuck, *free, *removed])
        removed = [*free[n_left:], *removed]
        survey = survey.again_with([*stuck, *free[:n_left]])
        ranking = survey.ranking()
