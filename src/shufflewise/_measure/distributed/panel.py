"""A panel's entries, gathered from the partitions and laid out as in memory."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from shufflewise._data.panel import Entries, asset_codes, lay_out
from shufflewise._data.sample import Sample
from shufflewise._measure.distributed.census import Census
from shufflewise._measure.distributed.passes import pass_over
from shufflewise._measure.distributed.places import hashed
from shufflewise._measure.distributed.roles import FrameRoles

ROWS_GATHERED = 2_000_000
"""Three columns of so many rows fit in any client's memory."""
FEWEST_GATHERED = 1000
"""Assets of a period, however long the table is. So many show whether the targets overlap."""


class Gathered(NamedTuple):
    """What the client learns of some partitions."""

    chosen: pd.DataFrame
    """The rows of every nth asset."""
    others: pd.DataFrame
    """For each period's label, the counts of the other rows."""


def as_panel(
    X: Any, pool: Sample, census: Census, roles: FrameRoles
) -> tuple[Sample, pd.Series, int]:
    """Return the pool as a panel, the place in time of each label to score, and their rows."""
    n_assets = census.strata["rows"].max()
    every_nth = 1 + min(census.n_rows // ROWS_GATHERED, n_assets // FEWEST_GATHERED)
    columns = list({roles.period, roles.asset, roles.y} - {None})
    parts = pass_over(X[columns].to_delayed(), _gather, _join, (roles, every_nth))
    entries = _as_entries(*parts, census.pool.rows[roles.period].dtype)
    layout = lay_out(entries, roles.horizon)

    periods = pd.Series(layout.periods, np.asarray(entries.labels))[layout.is_usable]
    periods = periods[~periods.index.duplicated()]
    codes = periods.reindex(census.pool.rows[roles.period].to_numpy(), fill_value=-1).to_numpy()
    rows = np.argsort(codes, kind="stable")[np.count_nonzero(codes < 0) :]
    pool = pool.take(rows).in_periods(codes[rows], layout.panel, layout.notes)
    return pool, periods, int(entries.n_targeted[layout.is_usable].sum())


def _gather(part: pd.DataFrame, number: int, given: tuple[FrameRoles, int]) -> Gathered:
    roles, every_nth = given
    rows = pd.DataFrame({"label": part[roles.period].to_numpy(), "y": part[roles.y].array})
    rows = rows.assign(asset=0, n_rows=1, n_targeted=rows["y"].notna().astype(int))
    is_chosen = np.zeros(len(rows), bool)
    if roles.asset is not None:
        rows["asset"] = part[roles.asset].to_numpy()
        is_chosen = hashed(part[roles.asset]) % every_nth == 0
    return Gathered(rows[is_chosen], _counted(rows[~is_chosen]))


def _counted(rows: pd.DataFrame) -> pd.DataFrame:
    return rows.groupby("label", as_index=False, sort=False)[["n_rows", "n_targeted"]].sum()


def _join(parts: Sequence[Gathered]) -> Gathered:
    chosen, others = map(_stacked, zip(*parts, strict=True))
    return Gathered(chosen, _counted(others))


def _stacked(frames: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """An empty frame may have other types, which must not spread."""
    return pd.concat([each for each in frames if len(each)] or frames[:1], ignore_index=True)


def _as_entries(chosen: pd.DataFrame, others: pd.DataFrame, dtype: Any) -> Entries:
    every = _stacked([chosen, others])
    labels, assets = every["label"].to_numpy(), np.full(len(every), -1)
    assets[: len(chosen)] = asset_codes(chosen["asset"].to_numpy())
    return Entries(
        pd.Categorical(labels, dtype=dtype) if getattr(dtype, "ordered", False) else labels,
        assets,
        every["y"].to_numpy() if len(chosen) else None,
        every["n_rows"].to_numpy(),
        every["n_targeted"].to_numpy(),
    )
