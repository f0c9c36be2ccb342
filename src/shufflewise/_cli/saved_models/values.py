"""A column's values as a saved model knew them in training. Files and folders both use this."""

from collections.abc import Callable, Collection, Hashable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date
from numbers import Real
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from shufflewise._cli import say
from shufflewise._files.cells import NO_NUMBER
from shufflewise._files.levels import level_key
from shufflewise._models.expected import Expected, Input, Kind
from shufflewise._models.levels import UNSEEN, Key, as_levels, level_positions
from shufflewise._utils.arrays import Array
from shufflewise._utils.errors import BadInput
from shufflewise._utils.wording import listed, quoted

Distinct: TypeAlias = Callable[[str, Input], list[Any]]
"""Returns a column's different values without its gaps, in the form that best suits an input."""

FLAGS = {"false": 0, "true": 1}
EXACT_FLOATS = 2**53  # Larger whole numbers do not survive being read as floats.


def _loosely(value: Any) -> str:
    return level_key(str(value))


def _meaning(value: Any) -> Hashable:
    """Return the number or the time that a value stands for, or else its text."""
    if isinstance(value, date):
        stamp = pd.Timestamp(value)
        return str(stamp.tz_convert(None) if stamp.tz else stamp)
    text = _loosely(value)
    if "_" not in text:  # Python would read 1_12 as 112.
        for number in (int, float):
            with suppress(ValueError):
                return number(text)
    return FLAGS.get(text, text)


# From the strictest to the loosest.
SPELLINGS = (str, lambda value: str(value).strip(), _loosely, _meaning)


def takes_text(wanted: Input) -> bool:
    """Whether a column is best matched as written, rather than read as numbers or dates."""
    if wanted.levels is None:
        return wanted.kind in (Kind.TEXT, Kind.HASHED)
    return not all(
        isinstance(level, date) or (isinstance(level, Real) and abs(float(level)) < EXACT_FLOATS)
        for level in wanted.levels
    )


def settled_inputs(
    expected: Expected, names: Sequence[str], distinct: Distinct, categorical: Collection[str]
) -> dict[str, Input]:
    """Return what the model expects of each column, or ask where nothing can settle that."""

    def evidence(j: int, levels: pd.Index) -> float:
        """A column of words must be a category. So must one that the user says is."""
        values = distinct(names[j], Input(Kind.CATEGORY, levels))
        n_known = np.count_nonzero(level_positions(values, levels, SPELLINGS) != UNSEEN)
        must_be = _has_words(values) + (names[j] in categorical)
        return float(2 * must_be + n_known / (len(values) or 1))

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


@dataclass(frozen=True)
class Translation:
    """What each different value of a column becomes. Gaps become the last of `new`."""

    old: pd.Index
    new: pd.Series

    def __call__(self, column: pd.Series) -> pd.Series:
        codes, found = pd.factorize(column)
        places = np.append(self.old.get_indexer(pd.Index(found.tolist(), dtype=object)), -1)
        return self.new.take(places[codes]).set_axis(column.index).rename(column.name)

    @classmethod
    def of(cls, old: Sequence[Any], new: pd.Series) -> "Translation":
        return cls(pd.Index(old, dtype=object), new)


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
        texts = [str(int(each)) if _is_whole_float(each) else str(each) for each in values]
        new = pd.Series([*texts, wanted.missing], dtype=object)
    return Translation.of(values, new)


def with_missing(numbers: pd.Series, wanted: Input) -> pd.Series:
    """Fill the gaps with the model's own code for them, if it has one."""
    return numbers.fillna(wanted.missing) if has_code(wanted) else numbers


def has_code(wanted: Input) -> bool:
    return isinstance(wanted.missing, Real) and not pd.isna(wanted.missing)


def _is_whole_float(value: Any) -> bool:
    return isinstance(value, float) and value.is_integer()


def _as_number(name: str, value: Any) -> Any:
    if _is_gap(value):
        return np.nan
    if isinstance(number := _meaning(value), str):
        raise BadInput(f"Column {quoted(name)} has {quoted(value)}, but the model takes numbers.")
    return number


def _as_known(name: str, values: list[Any], wanted: Input, has_gaps: bool) -> pd.Series:
    levels = wanted.levels
    assert levels is not None
    known = levels.tolist()
    positions = level_positions(values, levels, SPELLINGS)
    is_gap = [_is_gap(value) or str(value) == str(wanted.missing) for value in values]
    strangers = [
        value
        for value, position, gap_word in zip(values, positions, is_gap, strict=True)
        if position == UNSEEN and not gap_word
    ]
    if known and strangers and ((positions == UNSEEN).all() or not wanted.takes_unseen):
        raise BadInput(
            f"Column {quoted(name)} has {listed(strangers, 3)}, but the model knows "
            f"{listed(known, 3)}."
        )
    gap = "" if "" in known and wanted.missing is np.nan else wanted.missing
    are_texts = all(isinstance(level, str) for level in known)

    def unseen(value: Any) -> Any:
        if are_texts:
            return str(value)
        meaning: Any = _meaning(value)
        return value if isinstance(meaning, str) else int(meaning) if meaning % 1 == 0 else meaning

    new = [
        known[position] if position != UNSEEN else gap if gap_word else unseen(value)
        for value, position, gap_word in zip(values, positions, is_gap, strict=True)
    ]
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
    are_words = _has_words(labels)
    keys: Sequence[Key] = (str, _loosely) if are_words else (_meaning,)
    for key in keys:
        present = pd.Index([*map(key, labels)], dtype=object).unique().sort_values().tolist()
        if classes.tolist() == list(range(len(present))):
            shown = [int(each) if _is_whole_float(each) else each for each in present]
            order = f"{listed(known)} are taken to be {listed(shown)}"
            say(f"The model's classes {order}, in that order.")
            return [present.index(key(label)) for label in labels]
    raise BadInput(
        f"The target has {listed(sorted(labels))}, but the model's classes are {listed(known)}."
    )
