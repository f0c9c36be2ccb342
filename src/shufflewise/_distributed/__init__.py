"""A Dask frame, measured partition by partition through the same engines and metrics."""

import sys
import warnings
from collections.abc import Hashable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from shufflewise._common import counted, quoted, suggestion
from shufflewise._distributed.census import (
    Census,
    Columns,
    join_censuses,
    reduce_in_order,
    take_census,
)
from shufflewise._distributed.partition import Brief, Share, join_shares, measure_partition
from shufflewise._distributed.scores import findings_of, summed_scores
from shufflewise._finding import Finding, Measurement
from shufflewise._groups import positions, read_features
from shufflewise._impurity import shares_of
from shufflewise._metrics.base import Target
from shufflewise._models.predictor import Predictor, as_trained, require_fitted
from shufflewise._options import Options
from shufflewise._panel import Panel, thin_periods
from shufflewise._periods import order_periods
from shufflewise._sample import Labels, Sample, read_sample
from shufflewise._scoring import read_scoring
from shufflewise._summary import require_measurable, summarise

POOL_CELLS, FEWEST_DONORS, MOST_DONORS = 2**22, 5_000, 100_000
ROW = "__shufflewise_row__"


def is_dask(X: Any) -> bool:
    module = sys.modules.get("dask.dataframe")
    return module is not None and isinstance(X, module.DataFrame)


def measure_frame(
    estimator: Any,
    X: Any,
    y: Any,
    sample_weight: Any,
    labels: Labels,
    asked: tuple[Any, Any],
    options: Options,
    seed: int,
    setup: dict[str, str],
) -> Any:
    """`asked` holds the options `features` and `feature_groups`."""
    if options.n_repeats == "exact" or options.max_samples != 1.0:
        raise ValueError(
            'A Dask frame takes neither n_repeats="exact" nor max_samples. Use X.sample(frac=...).'
        )
    dask = sys.modules["dask"]
    X, columns, label_names = _with_columns(X, y, sample_weight, labels)
    size = int(np.clip(POOL_CELLS // len(X.columns), FEWEST_DONORS, MOST_DONORS))
    try:
        chance = size / max(1, X[columns.y].count().compute())
        look = partial(take_census, names=list(X.columns), columns=columns, seed=seed, share=chance)
        tasks = [dask.delayed(look)(part, i) for i, part in enumerate(X.to_delayed())]
        census = reduce_in_order(dask, tasks, join_censuses)
    except KeyError as error:  # How Dask's readers meet a file without one of the columns.
        raise ValueError(f"The partitions' columns differ: {error.args[0]}.") from error
    if census.n_rows < 2:
        raise ValueError(f"X needs at least 2 rows with a target, but has {census.n_rows}.")

    # The pool stands in for the table wherever a sample of it will do.
    pool = _pool_sample(census, columns, label_names)
    features = read_features(pool, *asked)
    require_fitted(estimator, pool.table.without(pool.label_columns))
    table = as_trained(estimator, pool.table, pool.label_columns)
    pool, predictor = replace(pool, table=table), Predictor(estimator)
    scoring = read_scoring(options.scoring, predictor, pool)
    values = census.targets.index.to_numpy()
    whole = Target(values, values, census.targets.to_numpy(), predictor.classes)
    periods, summed, n_rows = pd.Series([], dtype=int), {}, census.n_rows
    if columns.period is None:
        summed = summed_scores(scoring, whole, predictor, pool, X, columns)
    else:
        pool, periods, n_rows = _as_panel(pool, census, columns, labels.horizon)

    brief = Brief(
        estimator, table.names, features, columns, options, census, seed, whole, summed, periods
    )
    shared = dask.delayed(brief, traverse=False)
    tasks = [
        dask.delayed(measure_partition)(part, i, shared)
        for i, part in enumerate(_whole_strata(X, columns, census))
    ]
    with warnings.catch_warnings():
        warnings.filterwarnings(
            "ignore", "Sending large graph"
        )  # It holds the model and the pool, once.
        share = reduce_in_order(dask, tasks, join_shares)
    assert share
    findings, notes = (
        findings_of(summed, share.sums, bool(options.intervals)) if summed else (_joined(share), [])
    )
    measurement = Measurement(
        findings,
        scoring.is_several,
        bool(options.intervals),
        share.moved,
        shares_of(estimator, len(table.names), positions(table, features)),
        " and ".join(sorted(share.engines)),
        max(share.engines.values()),
        pool.origin,
    )
    require_measurable([measurement], pool, features)
    pool = replace(pool, notes=(*pool.notes, *notes))
    return summarise(
        [measurement], pool, features, setup | {"partitions": str(X.npartitions)}, n_rows
    )


def _with_columns(
    X: Any, y: Any, sample_weight: Any, labels: Labels
) -> tuple[Any, Columns, list[Hashable]]:
    """Return the frame with each role in a column, the roles, and the columns that only label."""
    given = {"y": y, "sample_weight": sample_weight} | {
        role: getattr(labels, role) for role in ("within", "groups", "period", "asset")
    }
    names, label_names = dict.fromkeys(given), []
    for role, source in given.items():
        is_series = isinstance(source, sys.modules["dask.dataframe"].Series)
        if source is None and role != "y":
            continue
        if not is_series and not isinstance(source, str | int):
            raise TypeError(f"With a Dask frame, {role} must be a column name or a Dask Series.")
        is_level = not is_series and source not in X.columns and source == X.index.name
        if is_series or is_level:
            X = X.assign(**{f"__{role}__": X.index if is_level else source})
        elif source not in X.columns:
            raise ValueError(
                f"{role}={quoted(source)} is not a column of X. {suggestion(source, X.columns)}"
            )
        names[role] = f"__{role}__" if is_series or is_level else source
        if is_series or is_level or role != "within":
            label_names.append(names[role])
    return X, Columns(**names), label_names


def _pool_sample(census: Census, columns: Columns, label_names: list[Hashable]) -> Sample:
    pool = census.pool
    groups = None if columns.groups is None else pool[columns.groups]
    sample = read_sample(pool, pool[columns.y], None, Labels(groups=groups))
    return replace(
        sample, label_columns=tuple(sorted({pool.columns.get_loc(name) for name in label_names}))
    )


def _as_panel(
    pool: Sample, census: Census, columns: Columns, horizon: int | None
) -> tuple[Sample, pd.Series, int]:
    sizes = census.strata["rows"]
    places, calendar = order_periods(sizes.index.to_numpy(), "period")
    is_thin, notes = thin_periods(sizes.to_numpy())
    if census.n_untargeted:
        notes.insert(0, f"Left out for having no target: {counted(census.n_untargeted, 'row')}.")
    if not horizon:
        notes.append(
            "The intervals assume a one-period target. If it reaches further, pass horizon."
        )
    periods = pd.Series(places, sizes.index)
    codes = periods[census.pool[columns.period].to_numpy()].to_numpy()
    rows = np.flatnonzero(np.isin(codes, places[~is_thin]))
    rows = rows[np.argsort(codes[rows], kind="stable")]
    pool = replace(
        pool.take(rows),
        periods=codes[rows],
        panel=Panel(calendar, horizon, None, 1),
        notes=tuple(notes),
    )
    return pool, periods[~is_thin], int(sizes[~is_thin].sum())


def _whole_strata(X: Any, columns: Columns, census: Census) -> list[Any]:
    if (census.strata["partitions"] > 1).any():
        # Dask's shuffle delivers rows in any order, so number them first and sort them after.
        X = X.map_partitions(_numbered, meta=X._meta.assign(**{ROW: 0})).shuffle(columns.stratum)
        X = X.map_partitions(pd.DataFrame.sort_values, ROW)
    return list(X.to_delayed())


def _numbered(part: pd.DataFrame, partition_info: Any = None) -> pd.DataFrame:
    return part.assign(**{ROW: (partition_info["number"] << 40) + np.arange(len(part))})


def _joined(share: Share) -> dict[str, Finding]:
    return {
        name: Finding.of_periods([panel[name] for panel in share.panels])
        for name in share.panels[0]
    }
