"""The smallest set of features that keeps the score.

1. Within each fold's training rows, eliminate features step by step, which ranks them.
2. Fit on the first so many of that ranking, and score on the fold's test rows.
3. Choose the smallest size whose score is within one standard error of the best.
4. Eliminate in the same way on all the rows, and keep that many.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from shufflewise._models.forms import Estimator
from shufflewise._selection.eliminating import eliminate, for_steps
from shufflewise._selection.kin import Kin
from shufflewise._selection.narrowing import Task
from shufflewise._selection.rivals import Arena, Rivals
from shufflewise._selection.survey import SPARE, Survey
from shufflewise._selection.thresholds import Choice
from shufflewise._utils.errors import BadInput
from shufflewise._utils.wording import counted

SMALL_SIZES = (1, 2, 4, 8, 16, 32)
LARGE_SIZES = tuple(4**power for power in range(3, 11))
"""They cost the most and seldom win, so they lie further apart, and none is tried that is over half
of the largest. Halving fills the gaps."""
FINE_ENOUGH = 0.15
"""Sizes that differ by this share, or by one feature, need no other between them."""
VISIBLE = 1e-3
"""A smaller share of the gain over chance hardly shows in a printed score."""
NO_SKILL = "No number of features scored clearly above chance, so the fewest were kept."


class TooFewRows(BadInput):
    """No fold's training rows could be split again."""


class _Field(NamedTuple):
    """The folds' rankings, with some sizes tried."""

    rivals: Rivals
    n_distinct: int
    """Up to this size, no fold's set holds a spare copy."""
    notes: list[str]


def smallest(task: Task, most: int | None) -> Choice:
    """Return the choice, with the score of each size that was tried."""
    task = task.with_options(is_one_of_many=True)
    folding = task.plan.fold(task.sample)
    models = task.plan.fit(task.sample, folding)
    survey = Survey.of(task, Kin.among(task.sample, task.features), folding, models)
    most = min(most or len(task.features), len(task.features))
    survey.require_room(most)

    field = _first_round(survey, models, most)
    if _copies_matter(field):  # They stand last, so keeping them would keep all the noise too.
        survey = survey.without_copies()
        field = _first_round(survey, models, most)
    size, path, notes = _choose_size(field, most)
    result = replace(survey.result, notes=[*survey.result.notes, *field.notes, *notes])
    kept = eliminate(survey, survey.unmeasured, down_to=size).features[:size]
    return Choice(result, set(kept), np.nan, path)


def _first_round(survey: Survey, models: Sequence[Estimator], most: int) -> _Field:
    """Rank within each fold's training rows, and try sizes that lie far apart."""
    task, folding, stuck = survey.task, survey.folding, survey.unmeasured
    arenas, n_spare, why = [], 0, ""
    for number, (_, test) in enumerate(folding.folds):
        try:
            inner = for_steps(task.within(folding.folds, number))
            kin = Kin.among(inner.sample, inner.features)
            kin = kin if survey.of_copies else kin.without_copies()
            ranking = eliminate(Survey.of(inner, kin), stuck)
        except ValueError as error:  # The first fold in time may be too short, or have one class.
            why = str(error)
            continue
        arenas.append(Arena(task, folding.cuts[number], test, ranking.features, models[number]))
        n_spare = max(n_spare, ranking.n_spare)
    if not arenas:
        raise TooFewRows(
            f'threshold="smallest" splits each fold\'s training rows again, which failed: {why}'
        )
    left_out = counted(len(folding.folds) - len(arenas), "fold")
    note = f"The size was chosen without {left_out} whose training rows could not be split: {why}"

    counts = [*SMALL_SIZES, *(n for n in LARGE_SIZES if n <= most / 2)]
    sizes = [min(len(stuck) + n, most) for n in counts]
    n_distinct = max(sizes[0], len(task.features) - n_spare)
    rivals = Rivals(task.sample, arenas)
    rivals.try_sizes([*sizes, most, n_distinct, len(task.features)])
    return _Field(rivals, n_distinct, [note] if why else [])


def _choose_size(field: _Field, most: int) -> tuple[int, pd.DataFrame, list[str]]:
    """Try more sizes around the one that leads. Return the last leader, the path and notes."""
    rivals = field.rivals
    while True:
        best = _best(field, most)
        scores, gap_errors = rivals.scores(), rivals.gap_errors(best)
        if rivals.may_be_luck(best):
            size, notes = rivals.sizes[0], [NO_SKILL]
            break
        size = int(scores.index[scores >= scores[best] - gap_errors.fillna(0)][0])
        if not (between := _around(size, [each for each in rivals.sizes if each <= most])):
            notes = _on_copies(rivals, most, best)
            break
        rivals.try_sizes(between)

    columns = {"score": scores, "std_error": rivals.std_errors(), "gap_error": gap_errors}
    path = pd.DataFrame(columns).rename_axis("n_features").reset_index()
    return size, path, notes


def _best(field: _Field, most: int) -> int:
    """Return the size whose score is to be kept.

    A model may average the noise out of near-copies. That gain does not count, while it is no more
    than the share by which copies may differ.
    """
    scores = field.rivals.scores().loc[:most]
    best, without_spares = int(scores.idxmax()), int(scores.loc[: field.n_distinct].idxmax())
    is_slight = scores[best] - scores[without_spares] <= SPARE * field.rivals.gain(best)
    return without_spares if is_slight else best


def _copies_matter(field: _Field) -> bool:
    """Return whether the copies that seemed spare add more than slightly, and clearly so."""
    rivals = field.rivals
    best = _best(field, rivals.sizes[-1])
    without_spares = int(rivals.scores().loc[: field.n_distinct].idxmax())
    return best != without_spares and rivals.differ_clearly(best, without_spares)


def _on_copies(rivals: Rivals, most: int, best: int) -> list[str]:
    """Return a note if the gain that `_best` passed over is clear, and large enough to see."""
    scores = rivals.scores().loc[:most]
    top = int(scores.idxmax())
    is_visible = scores[top] - scores[best] > VISIBLE * rivals.gain(top)
    if not (is_visible and rivals.differ_clearly(best, top)):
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
