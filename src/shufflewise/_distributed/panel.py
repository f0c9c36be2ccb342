"""A panel's calendar and horizon, from the census and a sample of its assets."""

from typing import Any

import numpy as np
import pandas as pd

from shufflewise._common import untargeted
from shufflewise._distributed.census import Census
from shufflewise._distributed.passes import pass_over
from shufflewise._distributed.places import hashed
from shufflewise._distributed.roles import Roles
from shufflewise._panel import ASSETS_CHECKED, Panel, find_overlap, thin_periods
from shufflewise._periods import order_periods
from shufflewise._sample import Sample


def as_panel(
    X: Any, pool: Sample, census: Census, roles: Roles, horizon: int | None
) -> tuple[Sample, pd.Series, int]:
    """Return the pool as a panel, the place in time of each period to score, and their rows."""
    sizes = census.strata["rows"]
    labels, kind = sizes.index.to_numpy(), census.pool.rows[roles.period].dtype
    is_ordered = getattr(kind, "ordered", False)
    places, calendar = order_periods(
        pd.Categorical(labels, dtype=kind) if is_ordered else labels, "period"
    )
    is_thin, notes = thin_periods(sizes.to_numpy())
    periods = pd.Series(places, sizes.index)[~is_thin]
    notes = untargeted(census.n_untargeted) + notes

    panel = Panel(calendar, horizon)
    if roles.asset is not None:
        columns, step = [roles.period, roles.asset, roles.y], 1 + sizes.max() // ASSETS_CHECKED
        some = pass_over(X[columns].to_delayed(), _some_assets, pd.concat, (roles, step))
        some = some[some[roles.period].isin(periods.index)]
        when, who = periods[some[roles.period].to_numpy()], pd.factorize(some[roles.asset])[0]
        if len(some):
            panel = Panel(
                calendar, horizon, *find_overlap(when.to_numpy(), who, some[roles.y].to_numpy())
            )

    codes = periods.reindex(census.pool.rows[roles.period].to_numpy(), fill_value=-1).to_numpy()
    rows = np.argsort(codes, kind="stable")[np.count_nonzero(codes < 0) :]
    pool = pool.take(rows).in_periods(codes[rows], panel, [*notes, *panel.notes])
    return pool, periods, int(sizes[~is_thin].sum())


def _some_assets(part: pd.DataFrame, number: int, given: tuple[Roles, int]) -> pd.DataFrame:
    roles, step = given
    return part[(hashed(part[roles.asset]) % step == 0) & part[roles.y].notna()]
