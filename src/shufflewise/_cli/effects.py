"""Effects in the file's own terms."""

from collections.abc import Collection, Hashable
from dataclasses import replace

from shufflewise._result.importance import Importance

MILLISECONDS_A_DAY = 86_400_000


def with_dates_restored(result: Importance, as_days: Collection[Hashable]) -> Importance:
    """Show dates as dates, though the built-in models took them as days since 1970."""
    effects = result.effects
    if effects is None or not as_days:
        return result
    values = effects["value"].astype(object)
    is_day = effects["feature"].isin(as_days) & values.map(lambda each: isinstance(each, float))
    is_day &= values.notna()
    dates = (
        (values[is_day].astype(float) * MILLISECONDS_A_DAY)
        .round()
        .astype("int64")
        .astype("datetime64[ms]")
    )
    values[is_day] = dates.astype(object)
    return replace(result, effects=effects.assign(value=values))
