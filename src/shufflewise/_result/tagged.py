"""Values as JSON. One that JSON has no type for becomes an object with one key, its tag.

Reading calls only the constructors that are named here, so a file can run no code.
"""

import datetime as dt
import math
from collections.abc import Callable
from decimal import Decimal
from typing import Any, NamedTuple
from uuid import UUID
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd

from shufflewise._utils.errors import BadType


class Tag(NamedTuple):
    kind: type
    to_parts: Callable[[Any], list[Any]]
    from_parts: Callable[..., Any]


def encoded(value: Any) -> Any:
    if isinstance(value, np.generic) and value.dtype.kind in "biufSU":
        value = value.item()
    if value is None or isinstance(value, bool | int | str):
        return value
    if isinstance(value, float) and math.isfinite(value):
        return value
    if isinstance(value, list):
        return [*map(encoded, value)]
    for name, tag in TAGS.items():
        if isinstance(value, tag.kind):
            return {name: encoded(tag.to_parts(value))}
    kind = type(value).__name__
    raise BadType(f"A name or label of type {kind} cannot be saved: {value!r}. Use text for it.")


def decoded(item: Any) -> Any:
    if isinstance(item, list):
        return [*map(decoded, item)]
    if not isinstance(item, dict):
        return item
    [(name, parts)] = item.items()
    return TAGS[name].from_parts(*decoded(list(parts)))


def _array(dtype: str, shape: list[int], values: list[Any]) -> Any:
    if np.dtype(dtype).kind in "biuf":
        return np.array(values, dtype).reshape(shape)
    if np.dtype(dtype).kind == "U":
        return np.array(values, str).reshape(shape)
    return np.fromiter(values, object, len(values)).reshape(shape)


def _index_parts(index: pd.Index) -> list[Any]:
    """A type is kept by its name. The values are enough where pandas cannot read that back."""
    dtype: Any = index.dtype
    if not isinstance(dtype, pd.CategoricalDtype):
        try:
            dtype = str(dtype) if pd.api.types.pandas_dtype(str(dtype)) == dtype else None
        except (TypeError, NotImplementedError):
            dtype = None
    return [index.name, dtype, index.tolist()]


def _index(name: Any, dtype: Any, values: list[Any]) -> pd.Index:
    return pd.Index(values, dtype, name=name, tupleize_cols=False)


def _values_of(series: pd.Series) -> pd.Index:
    return pd.Index(series.array, series.dtype, name=series.name, tupleize_cols=False)


def _series(index: pd.Index, values: pd.Index) -> pd.Series:
    return pd.Series(values.array, index, values.dtype, values.name)


def _frame(index: pd.Index, labels: pd.Index, columns: Any) -> pd.DataFrame:
    if isinstance(columns, np.ndarray):
        return pd.DataFrame(columns, index, labels)
    by_place = {j: pd.Series(each.array, dtype=each.dtype) for j, each in enumerate(columns)}
    return pd.DataFrame(by_place).set_axis(index).set_axis(labels, axis=1)


def _frame_parts(frame: pd.DataFrame) -> list[Any]:
    if set(frame.dtypes) <= {np.dtype(np.float64)}:
        return [frame.index, frame.columns, frame.to_numpy(np.float64)]
    return [frame.index, frame.columns, [_values_of(column) for _, column in frame.items()]]


def _zone_of(moment: dt.datetime) -> str | None:
    return getattr(moment.tzinfo, "key", None) or getattr(moment.tzinfo, "zone", None)


def _in_zone(moment: Any, zone: str | None) -> Any:
    return moment.astimezone(ZoneInfo(zone)) if zone else moment


def _as_text(kind: type, read: Callable[[str], Any]) -> Tag:
    return Tag(kind, lambda value: [str(value)], read)


TAGS = {
    "float": _as_text(float, float),
    "tuple": Tag(tuple, list, lambda *items: items),
    "frozenset": Tag(
        frozenset, lambda items: sorted(items, key=repr), lambda *items: frozenset(items)
    ),
    "dict": Tag(
        dict, lambda items: [[*pair] for pair in items.items()], lambda *pairs: dict(pairs)
    ),
    "bytes": Tag(bytes, lambda value: [value.hex()], bytes.fromhex),
    "decimal": _as_text(Decimal, Decimal),
    "uuid": _as_text(UUID, UUID),
    "NA": Tag(type(pd.NA), lambda _: [], lambda: pd.NA),
    "NaT": Tag(type(pd.NaT), lambda _: [], lambda: pd.NaT),
    "timestamp": Tag(
        pd.Timestamp,
        lambda value: [value.isoformat(), value.unit, _zone_of(value)],
        lambda text, unit, zone: _in_zone(pd.Timestamp(text).as_unit(unit), zone),
    ),
    "datetime": Tag(
        dt.datetime,
        lambda value: [value.isoformat(), _zone_of(value), value.fold],
        lambda text, zone, fold: _in_zone(dt.datetime.fromisoformat(text), zone).replace(fold=fold),
    ),
    "date": _as_text(dt.date, dt.date.fromisoformat),
    "time": Tag(
        dt.time,
        lambda value: [value.isoformat(), value.fold],
        lambda text, fold: dt.time.fromisoformat(text).replace(fold=fold),
    ),
    "duration": Tag(pd.Timedelta, lambda value: [value.to_timedelta64()], pd.Timedelta),
    "timedelta": Tag(
        dt.timedelta, lambda value: [value.days, value.seconds, value.microseconds], dt.timedelta
    ),
    **{
        kind.__name__: Tag(
            kind,
            lambda value: [int(value.view(np.int64)), np.datetime_data(value.dtype)],
            kind,
        )
        for kind in (np.datetime64, np.timedelta64)
    },
    "period": Tag(
        pd.Period,
        lambda value: [value.ordinal, value.freqstr],
        lambda ordinal, step: pd.Period(ordinal=ordinal, freq=step),
    ),
    "interval": Tag(
        pd.Interval, lambda value: [value.left, value.right, value.closed], pd.Interval
    ),
    "array": Tag(
        np.ndarray, lambda value: [str(value.dtype), [*value.shape], value.ravel().tolist()], _array
    ),
    "categories": Tag(
        pd.CategoricalDtype, lambda dtype: [dtype.categories, dtype.ordered], pd.CategoricalDtype
    ),
    "index": Tag(pd.Index, _index_parts, _index),
    "series": Tag(pd.Series, lambda series: [series.index, _values_of(series)], _series),
    "frame": Tag(pd.DataFrame, _frame_parts, _frame),
}
"""A subclass comes before its base."""
