"""Whether the parts of a result that was read from a file fit together."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from shufflewise._inference.errors import Errors
from shufflewise._result.importance import Importance, feature_index

NUMBERS, FLAGS, TEXTS = "fiu", "b", "U"
"""NumPy's kinds of values."""
EFFECT_COLUMNS = ["feature", "value", "prediction", "class"]
LARGEST = 1e305
"""An axis needs room beyond its largest number, and floats end soon after this."""


def require_sound(result: Importance) -> None:
    """Raise `ValueError` for the first part of a wrong kind or size, which would fail later."""
    for part, is_sound in _checks(result):
        if not is_sound:
            raise ValueError(f"its parts differ in size or kind, first in {part}")


def _checks(r: Importance) -> Iterator[tuple[str, bool]]:
    features, splits = len(r.feature_names), len(r.baseline_by_split)
    texts = (r.scoring, r.engine, r.engine_reason, r._effect_quantity, *r.setup, *r.setup.values())
    yield "the texts", all(isinstance(each, str) for each in texts)
    yield "n_rows", isinstance(r.n_rows, int)
    yield "baseline_std_error", _holds(r.baseline_std_error, NUMBERS, ())
    yield (
        "feature_names",
        features > 0 and r.by_split.columns.equals(feature_index(r.feature_names)),
    )
    yield "feature_names", r.by_split.columns.is_unique
    yield "importances", _holds(r.importances, NUMBERS, (features, r.importances.shape[1] or 1))
    yield "importances", bool(np.isfinite(r.importances).all())
    yield "by_split", _holds(r.by_split, NUMBERS, (splits or 1, features))
    yield "baseline_by_split", _holds(r.baseline_by_split, NUMBERS, (splits,))
    yield "baseline_by_split", r.baseline_by_split.index.equals(r.by_split.index)
    yield "twins", r.twins.empty or _holds(r.twins, NUMBERS, (len(r.twins),) * 2)
    for name in ("unmeasured", "bound", "confined", "determined"):
        yield name, _holds(getattr(r, f"_{name}"), FLAGS, (features,), ())
    sizes = {
        "share_moved": features,
        "impurity": features,
        "gains": splits,
        "split_weights": splits,
    }
    for name, size in sizes.items():
        part = getattr(r, f"_{name}")
        yield name, part is None or _holds(part, NUMBERS, (size,))
    yield "errors", r._errors is None or _are_errors(r._errors, features)
    yield "effects", r._directions is None if r.effects is None else _are_effects(r.effects, r)


def _holds(part: Any, kinds: str, *shapes: tuple[int, ...]) -> bool:
    values = np.asarray(part)
    if isinstance(part, list | tuple) or values.dtype.kind not in kinds:
        return False
    is_too_large = kinds == NUMBERS and (np.isfinite(values) & (abs(values) > LARGEST)).any()
    return values.shape in shapes and not is_too_large


def _are_errors(errors: object, n_features: int) -> bool:
    return (
        isinstance(errors, Errors)
        and _holds(errors.values, NUMBERS, (n_features,))
        and _holds(errors.degrees, NUMBERS, (n_features,), ())
        and (errors.null is None or _holds(errors.null, NUMBERS, (n_features,)))
    )


def _are_effects(effects: pd.DataFrame, result: Importance) -> bool:
    """Just those features have points that have a direction."""
    by_feature = (len(result.feature_names),)
    return (
        list(effects.columns) in (EFFECT_COLUMNS[:-1], EFFECT_COLUMNS)
        and _holds(effects["prediction"], NUMBERS, (len(effects),))
        and bool(np.isfinite(effects["prediction"]).all())
        and _holds(result._effect_shares, NUMBERS, (len(effects),))
        and _holds(result._effect_scales, TEXTS, by_feature)
        and _holds(result._directions, TEXTS, by_feature)
        and set(result.by_split.columns.get_indexer(feature_index(effects["feature"].tolist())))
        == set(np.flatnonzero(np.asarray(result._directions) != ""))
    )
