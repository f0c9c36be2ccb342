"""The smallest set of features that keeps the score.

1. Within each fold's training rows, eliminate features step by step, which ranks them.
2. Fit on the first so many of that ranking, and score on the fold's test rows.
3. Choose the smallest size whose score is within one standard error of the best.
4. Eliminate in the same way on all the rows, and keep that many.
"""

from collections.abc import Hashable, Sequence
from dataclasses import replace
from math import ceil

import numpy as np
import pandas as pd

from shufflewise._data.donors import draw_seeds
from shufflewise._folds.splits import draw_folds
from shufflewise._selection.kin import SPARE, Kin, Ranking, Survey
from shufflewise._selection.narrowing import Task
from shufflewise._selection.rivals import Arena, Rivals
from shufflewise._selection.thresholds import Choice
from shufflewise._utils.errors import BadInput
from shufflewise._utils.wording import counted

STEP_REPEATS = 3
"""With more, the rows are nearly all of the noise in a drop, and a ranking gains little."""
FEWEST_LEFT, MOST_LEFT = 1 / 4, 1 / 2
"""The shares of the features that one step may leave."""
MARGIN = 2
"""Between those, a step leaves so many times the features that are plainly useful."""
FIRST_SIZES = (1, 2, 4, 8, 16, 32, *(4**power for power in range(3, 11)))
"""Large sizes cost the most and seldom win, so they lie further apart. Halving fills the gaps."""
FINE_ENOUGH = 0.15
"""Sizes that differ by this share, or by one feature, need no other between them."""
NO_SKILL = "No number of features scored clearly above chance, so the fewest were kept."


class TooFewRows(BadInput):
    """No fold's training rows could be split again."""


def smallest(task: Task, most: int | None) -> Choice:
    """Return the choice, with the score of each size that was tried."""
    task = task.with_options(is_one_of_many=True)
    survey = Kin.among(task.sample, task.features).survey(task.plan, task.sample, task.features)
    stuck, n_features = survey.unmeasured, len(task.features)
    fewest = min(len(stuck) + 1, n_features)
    most = n_features if most is None else min(n_features, len(stuck) + survey.places_left(most))

    arenas, n_spare, notes = _arenas(task, stuck)
    rivals = Rivals(task.sample, arenas)
    n_distinct = max(fewest, n_features - n_spare)
    rivals.try_sizes([*(len(stuck) + n for n in FIRST_SIZES if len(stuck) + n < most), most])
    rivals.try_sizes([n_distinct] if n_distinct < most else [])
    while True:
        best = _best(rivals, most, n_distinct)
        scores, (gap_errors, may_be_luck) = rivals.scores(), rivals.against(best)
        if may_be_luck:
            size = rivals.sizes[0]
            notes.append(NO_SKILL)
            break
        size = int(scores.index[scores >= scores[best] - gap_errors.fillna(0)][0])
        if not (between := _around(size, [each for each in rivals.sizes if each <= most])):
            break
        rivals.try_sizes(between)

    columns = {"score": scores, "std_error": rivals.std_errors(), "gap_error": gap_errors}
    path = pd.DataFrame(columns).rename_axis("n_features").reset_index()
    result = replace(survey.result, notes=[*survey.result.notes, *notes])
    kept = _eliminate(task, stuck, survey, down_to=size).features[:size]
    return Choice(result, set(kept), np.nan, path)


def _arenas(task: Task, stuck: Sequence[Hashable]) -> tuple[list[Arena], int, list[str]]:
    """Return the folds with their rankings, the fewest spare copies in any, and notes."""
    plan = task.plan
    folds, _ = draw_folds(plan.cv, plan.fitter.estimator, task.sample)
    cuts, _ = plan.fitter.cut(
        task.sample, plan.cv, folds, draw_seeds(plan.random_state, len(folds))
    )
    arenas, spares, why = [], [], ""
    for number, (_, test) in enumerate(folds):
        try:
            ranking = _eliminate(task.within(folds, number), stuck)
        except ValueError as error:  # The first fold in time may be too short, or have one class.
            why = str(error)
            continue
        arenas.append(Arena(task, cuts[number], test, ranking.features))
        spares.append(ranking.n_spare)
    if not arenas:
        raise TooFewRows(
            f'threshold="smallest" splits each fold\'s training rows again, which failed: {why}'
        )
    left_out = counted(len(folds) - len(arenas), "fold")
    note = f"The size was chosen without {left_out} whose training rows could not be split: {why}"
    return arenas, min(spares), [note] if why else []


def _eliminate(
    task: Task, stuck: Sequence[Hashable], survey: Survey | None = None, down_to: int = 1
) -> Ranking:
    """Rank the features by measuring, removing the weakest, and measuring again.

    The `stuck` ones come first. It ends once most of those left are plainly useful and none has a
    twin, or at `down_to`. `survey` is the first measurement, if that has been made.
    """
    n_repeats = task.plan.options.n_repeats
    n_repeats = n_repeats if n_repeats == "exact" else min(n_repeats, STEP_REPEATS)
    task = task.with_options(n_repeats=n_repeats, intervals=False)
    survey = survey or Kin.among(task.sample, task.features).survey(
        task.plan, task.sample, task.features
    )
    first = ranking = survey.ranking()
    is_stuck = set(stuck)
    removed: list[Hashable] = []
    while True:
        free = [name for name in ranking.features if name not in is_stuck]
        n_useful = len(set(ranking.features[: ranking.n_useful]) - is_stuck)
        n_left = np.clip(MARGIN * n_useful, FEWEST_LEFT * len(free), MOST_LEFT * len(free))
        n_left = min(ceil(n_left), len(free) - ranking.n_spare)
        is_settled = n_useful > MOST_LEFT * len(free) and not survey.kin.twins.groups
        if is_settled or len(free) <= 2 or n_left <= max(1, down_to - len(stuck)):
            return first._replace(features=[*stuck, *free, *removed])
        removed = [*free[n_left:], *removed]
        task = task.with_features([*stuck, *free[:n_left]])
        survey = survey.kin.within(task.features).survey(task.plan, task.sample, task.features)
        ranking = survey.ranking()


def _best(rivals: Rivals, most: int, n_distinct: int) -> int:
    """Return the size whose score is to be kept.

    A model may average the noise out of near-copies. That gain does not count, while it is no more
    than the share by which copies may differ.
    """
    scores = rivals.scores().loc[:most]
    best, without_spares = int(scores.idxmax()), int(scores.loc[:n_distinct].idxmax())
    is_slight = scores[best] - scores[without_spares] <= SPARE * rivals.gain(best)
    return without_spares if is_slight else best


def _around(size: int, sizes: list[int]) -> list[int]:
    """Return the sizes halfway from this one to its neighbours, where those are far."""
    place = sizes.index(size)
    neighbours = sizes[max(0, place - 1) : place + 2]
    far = [each for each in neighbours if abs(each - size) > max(1, FINE_ENOUGH * size)]
    return [(size + each) // 2 for each in far]
