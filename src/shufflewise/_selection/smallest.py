"""The smallest set of features that keeps the score.

1. Within each fold's training rows, eliminate features step by step, which ranks them.
2. Fit on the first so many of that ranking, and score on the fold's test rows.
3. Choose the smallest size whose score is within one standard error of the best.
4. Eliminate in the same way on all the rows, and keep that many.
"""

from collections.abc import Hashable, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from shufflewise._selection.eliminating import eliminate, for_steps
from shufflewise._selection.narrowing import Task
from shufflewise._selection.rivals import CLEARLY, Arena, Rivals
from shufflewise._selection.survey import SPARE, Survey
from shufflewise._selection.thresholds import Choice
from shufflewise._utils.errors import BadInput
from shufflewise._utils.wording import counted

FIRST_SIZES = (1, 2, 4, 8, 16, 32, *(4**power for power in range(3, 11)))
"""Large sizes cost the most and seldom win, so they lie further apart. Halving fills the gaps."""
FINE_ENOUGH = 0.15
"""Sizes that differ by this share, or by one feature, need no other between them."""
VISIBLE = 1e-3
"""A smaller share of the gain over chance hardly shows in a printed score."""
NO_SKILL = "No number of features scored clearly above chance, so the fewest were kept."


class TooFewRows(BadInput):
    """No fold's training rows could be split again."""


def smallest(task: Task, most: int | None) -> Choice:
    """Return the choice, with the score of each size that was tried."""
    survey = Survey.of(task.with_options(is_one_of_many=True))
    stuck, n_features = survey.unmeasured, len(task.features)
    most = n_features if most is None else min(most, n_features)
    survey.require_room(most)

    arenas, n_spare, notes = _arenas(survey, stuck)
    rivals = Rivals(task.sample, arenas)
    first_sizes = [min(len(stuck) + n, most) for n in FIRST_SIZES]
    n_distinct = max(first_sizes[0], n_features - n_spare)
    rivals.try_sizes([*first_sizes, min(n_distinct, most), most])
    while True:
        best = _best(rivals, most, n_distinct)
        scores, gap_errors = rivals.scores(), rivals.gap_errors(best)
        if rivals.may_be_luck(best):
            size = rivals.sizes[0]
            notes.append(NO_SKILL)
            break
        size = int(scores.index[scores >= scores[best] - gap_errors.fillna(0)][0])
        if not (between := _around(size, [each for each in rivals.sizes if each <= most])):
            notes += _on_copies(rivals, most, best)
            break
        rivals.try_sizes(between)

    columns = {"score": scores, "std_error": rivals.std_errors(), "gap_error": gap_errors}
    path = pd.DataFrame(columns).rename_axis("n_features").reset_index()
    result = replace(survey.result, notes=[*survey.result.notes, *notes])
    kept = eliminate(survey, stuck, down_to=size).features[:size]
    return Choice(result, set(kept), np.nan, path)


def _arenas(survey: Survey, stuck: Sequence[Hashable]) -> tuple[list[Arena], int, list[str]]:
    """Return the folds with their rankings, the fewest spare copies in any, and notes."""
    task, folds = survey.task, survey.folding.folds
    arenas, spares, why = [], [], ""
    for number, (_, test) in enumerate(folds):
        try:
            ranking = eliminate(Survey.of(for_steps(task.within(folds, number))), stuck)
        except ValueError as error:  # The first fold in time may be too short, or have one class.
            why = str(error)
            continue
        arenas.append(Arena(task, survey.folding.cuts[number], test, ranking.features))
        spares.append(ranking.n_spare)
    if not arenas:
        raise TooFewRows(
            f'threshold="smallest" splits each fold\'s training rows again, which failed: {why}'
        )
    left_out = counted(len(folds) - len(arenas), "fold")
    note = f"The size was chosen without {left_out} whose training rows could not be split: {why}"
    return arenas, min(spares), [note] if why else []


def _best(rivals: Rivals, most: int, n_distinct: int) -> int:
    """Return the size whose score is to be kept.

    A model may average the noise out of near-copies. That gain does not count, while it is no more
    than the share by which copies may differ.
    """
    scores = rivals.scores().loc[:most]
    best, without_spares = int(scores.idxmax()), int(scores.loc[:n_distinct].idxmax())
    is_slight = scores[best] - scores[without_spares] <= SPARE * rivals.gain(best)
    return without_spares if is_slight else best


def _on_copies(rivals: Rivals, most: int, best: int) -> list[str]:
    """Return a note if the gain that `_best` passed over is clear, and large enough to see."""
    scores = rivals.scores().loc[:most]
    top = int(scores.idxmax())
    gap = scores[top] - scores[best]
    if not (gap > CLEARLY * rivals.gap_errors(best)[top] and gap > VISIBLE * rivals.gain(top)):
        return []
    return [
        f"Near-copies were removed, although the model gains a little from them: {top:,} features "
        f"score {scores[top]:.4g}, and {best:,} score {scores[best]:.4g}."
    ]


def _around(size: int, sizes: list[int]) -> list[int]:
    """Return the sizes halfway from this one to its neighbours, where those are far."""
    place = sizes.index(size)
    neighbours = sizes[max(0, place - 1) : place + 2]
    far = [each for each in neighbours if abs(each - size) > max(1, FINE_ENOUGH * size)]
    return [(size + each) // 2 for each in far]
