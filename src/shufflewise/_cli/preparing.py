"""From a file's cells to a study that is ready to be measured."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress

import numpy as np
import pandas as pd

from shufflewise._cli import say
from shufflewise._cli.built_in import suit_built_in_model
from shufflewise._cli.reading import read_study
from shufflewise._cli.request import Request
from shufflewise._cli.roles import members_of
from shufflewise._cli.saved_models.inputs import suit_saved_model
from shufflewise._cli.saved_models.model import SavedModel
from shufflewise._cli.study import Study
from shufflewise._data.periods import order_periods
from shufflewise._files.cells import Cells
from shufflewise._files.columns import Notation, kind_of, read_columns
from shufflewise._files.digit_dates import with_dates
from shufflewise._files.identifiers import why_not_a_feature
from shufflewise._files.missing_codes import notes_on_codes
from shufflewise._folds.choosing import periods_of
from shufflewise._folds.ties.copies import row_hashes
from shufflewise._folds.ties.finding import find_ties
from shufflewise._utils.errors import BadInput
from shufflewise._utils.notes import Note
from shufflewise._utils.wording import listed, untargeted

MOST_LISTED = 40
"""Columns of one kind that are named on screen: enough to check, and no flood."""


def prepare(request: Request, cells: Cells, model: SavedModel | None = None) -> Study:
    """Read the columns that are needed, and say how they were read."""
    study = read_study(request, cells, model)
    # A saved model takes its inputs as it was trained on them, codes and all.
    on_codes = notes_on_codes([study.y] if model else [study.y, *dict(study.X).values()])
    if not model:
        study.X = with_dates(study.X, request.dates, cells.zero_padded())
    if not model and not request.period:
        _follow_ties(study, cells)
    takes_all = model is not None and model.expected.n_inputs == study.X.shape[1]
    _settle_features(study, keeps_all=study.roles.is_chosen or takes_all)
    study.notes += on_codes
    _settle_rows(study)
    if model:
        suit_saved_model(study, cells, model)
    else:
        suit_built_in_model(study)
    if request.rank:
        _rank(study)
    return study


def _follow_ties(study: Study, cells: Cells) -> None:
    """Let the folds go by whatever ties the rows together. Such a column is then no feature."""
    table = pd.concat([study.X, *_unused_columns(study, cells)], axis=1)[study.y.notna()]
    ties = find_ties(table, list(study.X), study.y.dropna(), study.labels, study.request.horizon)
    study.labels = ties.labels
    study.horizon = ties.horizon
    study.notes += ties.notes
    named = members_of(study.roles.together)
    taken = [name for name in ties.columns if name in study.X and name not in named]
    if taken and not study.roles.is_chosen:
        study.X = study.X.drop(columns=taken)
        say(f"The folds go by {listed(taken)}. Name a column in --features to measure it too.")


def _unused_columns(study: Study, cells: Cells) -> Iterator[pd.DataFrame]:
    """Yield the file's other columns, since a date or an identifier ties rows even if dropped."""
    used = {study.roles.target, *study.roles.inputs, *study.roles.labels.values()}
    notation = Notation(study.request.decimal, study.request.dates)
    for name in cells.sheet.names:
        if name not in used:
            with suppress(BadInput):  # It may have been dropped because it cannot be read.
                column = read_columns(cells, [name], notation)
                yield with_dates(column, notation.date_order, cells.zero_padded())


def _settle_features(study: Study, keeps_all: bool) -> None:
    """Leave out empty columns and identifiers, and say of what kind the others are."""
    kinds: dict[str, list[str]] = defaultdict(list)
    left_out: dict[str, list[str]] = defaultdict(list)
    for name, values in study.X.items():
        if not keeps_all and (reason := why_not_a_feature(values)):
            left_out[reason].append(name)
        else:
            kinds[kind_of(values)].append(name)
    for kind, names in kinds.items():
        say(f"  {kind} ({len(names)}): {listed(names, MOST_LISTED)}")
    for reason, names in left_out.items():
        study.X = study.X.drop(columns=names)
        finding = f"Left out as {reason}: {listed(names)}."
        study.notes.append(Note(finding, "--features can name them."))
    if study.X.columns.empty:
        raise BadInput(" ".join(["No column is left to be a feature.", *study.notes]))


def _settle_rows(study: Study) -> None:
    """Leave out rows without a target or a time, and put those of a time series in order."""
    rows = study.y.dropna().index
    study.notes += untargeted(len(study.y) - len(rows))
    if "order_by" in study.labels:
        rows = _in_time_order(study.labels["order_by"].loc[rows].dropna(), study)
    if not rows.equals(study.y.index):
        study.X = study.X.loc[rows]
        study.y = study.y.loc[rows]
    study.labels = {option: each.loc[rows] for option, each in study.labels.items()}


def _in_time_order(times: pd.Series, study: Study) -> pd.Index:
    """Return the rows from first to last. Within one time their values decide, not the file."""
    columns = [*(study.X[name] for name in study.X), study.y]
    if "weight" in study.labels:
        columns.append(study.labels["weight"])
    hashes = row_hashes([each[times.index] for each in columns])
    return times.index[np.lexsort((hashes, order_periods(times, "--order-by")[0]))]


def _rank(study: Study) -> None:
    """Take ranks within each period, about 0. A column that never varies there stays as it is."""
    by_period = study.X.select_dtypes("number").groupby(periods_of(study.labels), observed=True)
    varies = (by_period.max() > by_period.min()).any()
    ranked = varies.index[varies]
    study.X = study.X.copy()
    study.X[ranked] = by_period.rank(pct=True)[ranked] - 0.5
    study.as_days = [name for name in study.as_days if name not in ranked]
