"""A column's values as a saved model knew them in training. Files and folders both use this."""

from collections.abc import Callable, Collection, Hashable, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import date
from itertools import compress
from numbers import Real
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from shufflewise._cli import say
from shufflewise._files.columns import EXACT_WHOLE
from shufflewise._files.levels import level_key
from shufflewise._files.missing_codes import NO_NUMBER, as_number
from shufflewise._models.expected import Expected, Input, Kind
from shufflewise._models.levels import UNSEEN, Key, as_levels, level_positions
from shufflewise._utils.arrays import Array
from shufflewise._utils.errors import BadInput
from shufflewise._utils.wording import listed, quoted

Distinct: TypeAlias = Callable[[str, Input], list[Any]]
"""Returns a column's different values without its gaps, in the form that best suits an input."""

FLAGS = {"false": 0, "true": 1}


def _loosely(value: Any) -> str:
    return level_key(str(value))


def _meaning(value: Any) -> Hashable:
    """Return the number or the time that a value stands for, or else its text."""
    if isinstance(value, date):
        stamp = pd.Timestamp(value)
        return str(stamp.tz_convert(None) if stamp.tz else stamp)
    text = _loosely(value)
    if as_number(text) is None:
        return FLAGS.get(text, text)
    with suppress(ValueError):  # As a float, a long whole number would lose digits.
        return int(text)
    return float(text)


SPELLINGS = (str, lambda value: str(value).strip(), _loosely, _meaning)
"""Ways to match a value with a level, from the strictest to the loosest."""


def takes_text(wanted: Input) -> bool:
    """Whether a column is best matched as written, rather than read as numbers or dates."""
    if wanted.levels is None:
        return wanted.kind in (Kind.TEXT, Kind.HASHED)
    return not all(
        isinstance(level, date) or (isinstance(level, Real) and abs(float(level)) < EXACT_WHOLE)
        for level in wanted.levels
    )


def settled_inputs(
    expected: Expected, names: Sequence[str], distinct: Distinct, categorical: Collection[str]
) -> dict[str, Input]:
    """Return what the model expects of each column, or ask where nothing can settle that."""

    def evidence(j: int, levels: pd.Index) -> float:
        """Return the share of values that are levels. Words, or the user, outweigh any share."""
        values = distinct(names[j], Input(Kind.CATEGORY, levels))
        n_known = np.count_nonzero(level_positions(values, levels, SPELLINGS) != UNSEEN)
        n_proofs = [_has_words(values), names[j] in categorical].count(True)
        return float(2 * n_proofs + n_known / (len(values) or 1))

    if not expected.n_inputs:
        return dict.fromkeys(names, Input(Kind.OPAQUE))
    inputs = dict(zip(names, expected.describe(evidence), strict=True))
    if unsure := [name for name, wanted in inputs.items() if wanted.kind is Kind.UNSURE]:
        raise BadInput(
            f"The model's file does not say which of {listed(unsure)} were pandas categories. "
            "Name those that were with --categorical."
        )
    for name, wanted in inputs.items():
        lacks_levels = wanted.kind in (Kind.CODE, Kind.CATEGORY) and wanted.levels is None
        if lacks_levels and _has_words(values := distinct(name, wanted)):
            if name not in categorical:
                raise BadInput(
                    f"The model's file does not say which code each level of {quoted(name)} had. "
                    f"Write the codes, or pass --categorical {quoted(name)} if the file has all "
                    "the levels and they were numbered in sorted order."
                )
            inputs[name] = replace(wanted, levels=pd.Index(sorted(values)))
    return inputs


def _is_gap(value: Any) -> bool:
    return isinstance(value, str) and value.strip().lower() in NO_NUMBER


def _has_words(values: Sequence[Any]) -> bool:
    return any(isinstance(_meaning(value), str) and not _is_gap(value) for value in values)


class Translation:
    """What each different value of a column becomes. Gaps become the last of `new`.

    `adds_gap` appends a gap to `new`. Where none is needed, it would cost whole numbers their type.
    """

    def __init__(self, old: Sequence[Any], new: pd.Series, adds_gap: bool = False) -> None:
        self.old = pd.Index(old, dtype=object)
        self.new = new.reindex(range(len(new) + 1)) if adds_gap else new

    def __call__(self, column: pd.Series) -> pd.Series:
        codes, found = pd.factorize(column)
        places = np.append(self.old.get_indexer(pd.Index(found.tolist(), dtype=object)), -1)
        return self.new.take(places[codes]).set_axis(column.index).rename(column.name)


def translation(name: str, values: list[Any], wanted: Input, has_gaps: bool) -> Translation:
    """Return how to turn a column with these different values into what the model takes."""
    if wanted.levels is not None and wanted.kind is Kind.CODE:
        new = pd.Series([*level_positions(values, wanted.levels), wanted.missing], dtype=float)
    elif wanted.levels is not None:
        new = _as_known(name, values, wanted, has_gaps)
    elif wanted.kind in (Kind.NUMBER, Kind.CODE):
        numbers = pd.Series([*(_as_number(name, value) for value in values), np.nan], dtype=float)
        new = with_missing(numbers, wanted)
    else:
        texts = [str(_whole_as_int(each)) for each in values]
        new = pd.Series([*texts, wanted.missing], dtype=object)
    return Translation(values, new)


def with_missing(numbers: pd.Series, wanted: Input) -> pd.Series:
    """Fill the gaps with the model's own code for them, if it has one."""
    return numbers.fillna(wanted.missing) if has_code(wanted) else numbers


def has_code(wanted: Input) -> bool:
    return isinstance(wanted.missing, Real) and not pd.isna(wanted.missing)


def _whole_as_int(value: Any) -> Any:
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _as_number(name: str, value: Any) -> Any:
    if _is_gap(value):
        return np.nan
    if isinstance(number := _meaning(value), str):
        raise BadInput(f"Column {quoted(name)} has {quoted(value)}, but the model takes numbers.")
    return number


def _as_known(name: str, values: list[Any], wanted: Input, has_gaps: bool) -> pd.Series:
    """Return each value as the model's own level, followed by the model's gap if it is needed."""
    levels = wanted.levels
    assert levels is not None
    known = levels.tolist()
    positions = level_positions(values, levels, SPELLINGS)

    def means_gap(value: Any) -> bool:
        return _is_gap(value) or str(value) == str(wanted.missing)

    strangers = [value for value in compress(values, positions == UNSEEN) if not means_gap(value)]
    if known and strangers and ((positions == UNSEEN).all() or not wanted.takes_unseen):
        raise BadInput(
            f"Column {quoted(name)} has {listed(strangers, 3)}, but the model knows "
            f"{listed(known, 3)}."
        )
    gap = "" if "" in known and wanted.missing is np.nan else wanted.missing
    are_texts = all(isinstance(level, str) for level in known)

    def unseen(value: Any) -> Any:
        if means_gap(value):
            return gap
        if are_texts:
            return str(value)
        return value if isinstance(_meaning(value), str) else _whole_as_int(_meaning(value))

    pairs = zip(values, positions, strict=True)
    new = [unseen(value) if position == UNSEEN else known[position] for value, position in pairs]
    # A gap that is not needed would cost whole numbers and flags their type.
    cells = pd.Series([*new, gap] if has_gaps else new, dtype=object)
    if wanted.kind is Kind.CATEGORY:
        # Unseen levels are kept, so that the model deals with them as it would in Python.
        more = cells[~cells.isin(known)].dropna().unique().tolist()
        categories = pd.Index([*known, *more]) if more else levels
        return pd.Series(pd.Categorical(cells, categories))
    return cells if levels.dtype == object else cells.infer_objects()


def class_of_each(labels: list[Any], classes: Array) -> list[Any]:
    """Return the model's class for each different label. A booster knows only their order."""
    known = pd.Index(classes)
    if (level_positions(labels, known, SPELLINGS) != UNSEEN).all():
        return as_levels(labels, known, SPELLINGS)
    keys: Sequence[Key] = (str, _loosely) if _has_words(labels) else (_meaning,)
    for key in keys:
        present = pd.Index([*map(key, labels)], dtype=object).unique().sort_values().tolist()
        if classes.tolist() == list(range(len(present))):
            order = f"{listed(known)} are taken to be {listed(map(_whole_as_int, present))}"
            say(f"The model's classes {order}, in that order.")
            return [present.index(key(label)) for label in labels]
    raise BadInput(
        f"The target has {listed(sorted(labels))}, but the model's classes are {listed(known)}."
    )
