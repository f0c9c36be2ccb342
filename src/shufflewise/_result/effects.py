"""From each fold's curves to a result's effects, and the direction that sums each one up."""

from collections.abc import Hashable, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from sklearn.isotonic import isotonic_regression

from shufflewise._data.grids import GRID_SIZE, Grid
from shufflewise._measure.finding import Curves
from shufflewise._result.importance import Importance, feature_index
from shufflewise._utils.arrays import Array
from shufflewise._utils.errors import BadInput
from shufflewise._utils.notes import Note
from shufflewise._utils.wording import listed, quoted

FLAT = 0.01
"""Of the predictions' standard deviation. A curve with less range looks level beside the others."""
ONE_WAY = 0.9
"""Of a curve's variance. The wiggles of trees leave less than the rest, and a real turn more."""


def with_effects(result: Importance, folds: Sequence[Curves]) -> Importance:
    """Return the result with the mean of the folds' curves."""
    grids, quantity = folds[0].grids, folds[0].quantity
    outputs = list(dict.fromkeys(output for fold in folds for output in fold.outputs))
    if folds[0].is_by_class:
        if any(fold.outputs != outputs for fold in folds):
            outputs = pd.Index(outputs).sort_values().tolist()
        if len(outputs) <= 2:
            outputs = outputs[-1:]
            quantity += f" of {quoted(outputs[0])}"
    spread = _mean(folds, [fold.spread for fold in folds], outputs)
    curves = {name: _mean(folds, [fold.means[name] for fold in folds], outputs) for name in grids}
    for name, curve in curves.items():
        if not np.isfinite(curve).all():
            raise BadInput(
                f"The effect of {quoted(name)} is undefined: the model predicts NaN or infinity "
                "when other rows take one of its values. Leave it out of features."
            )

    effects = _as_frame(grids, curves, outputs)
    names = result.feature_names
    notes = [*result.notes, *folds[0].notes]
    if lacking := [name for name in names if name not in grids]:
        notes.append(
            Note(
                f"No effect is traced for {listed(lacking)}. That needs single values, or a group "
                f"of columns with at most {GRID_SIZE} joint ones."
            )
        )
    directions = {name: direction(grids[name], curves[name], spread) for name in grids}
    shares = [np.tile(grid.shares, len(outputs)) for grid in grids.values()]
    return replace(
        result,
        effects=effects,
        notes=notes,
        _directions=np.array([directions.get(name, "") for name in names]),
        _effect_scales=np.array([grids[name].scale if name in grids else "" for name in names]),
        _effect_shares=np.concatenate([np.zeros(0), *shares]),
        _effect_quantity=quantity,
    )


def _mean(folds: Sequence[Curves], values: list[Array], outputs: list[Hashable]) -> Array:
    """Average over folds, output by output. A class that a fold never saw has probability 0 in it.

    It has no decision value there, so that is averaged over the other folds.
    """
    total, count = np.zeros((*values[0].shape[:-1], len(outputs))), np.zeros(len(outputs))
    for fold, own in zip(folds, values, strict=True):
        places = {output: place for place, output in enumerate(fold.outputs)}
        is_known = np.array([output in places for output in outputs])
        total[..., is_known] += own[..., [places[each] for each in outputs if each in places]]
        count += is_known | (fold.quantity != "decision value")
    return total / count


def _as_frame(
    grids: dict[Hashable, Grid], curves: dict[Hashable, Array], outputs: list[Hashable]
) -> pd.DataFrame:
    """Return a row for each feature, output and value, in that order."""
    points = [
        (name, output, value)
        for name, grid in grids.items()
        for output in outputs
        for value in grid.values
    ]
    frame = pd.DataFrame(
        {
            "feature": feature_index([name for name, _, _ in points]),
            "value": pd.Series([value for _, _, value in points], dtype=object).infer_objects(),
            "prediction": np.concatenate([np.zeros(0), *(c.T.ravel() for c in curves.values())]),
        }
    )
    if len(outputs) > 1:
        frame["class"] = [output for _, output, _ in points]
    return frame


def direction(grid: Grid, curves: Array, spread: Array) -> str:
    """Sum up a feature's curves, which are by value and output. Those that move must agree."""
    ways = {_way(grid, curve, FLAT * each) for curve, each in zip(curves.T, spread, strict=True)}
    moving = ways - {"flat"}
    return "mixed" if len(moving) > 1 else next(iter(moving), "flat")


def _way(grid: Grid, curve: Array, slight: float) -> str:
    """A curve p goes one way if the closest curve m that never turns back explains enough of it:

        1 − sum of share (p − m)² / sum of share (p − mean p)² ≥ ONE_WAY

    A gap has no place in the order, so it counts only against being flat.
    """
    if np.ptp(curve) <= slight:
        return "flat"
    n_known = len(curve) - bool(pd.isna(grid.values[-1]))
    curve, shares = curve[:n_known], grid.shares[:n_known]
    if grid.scale == "levels" or np.ptp(curve) <= slight:
        return "mixed"
    curve = (curve - np.average(curve, weights=shares)) / np.ptp(curve)
    for way, is_rising in (("rises", True), ("falls", False)):
        closest = isotonic_regression(curve, sample_weight=shares, increasing=is_rising)
        if shares @ (curve - closest) ** 2 <= (1 - ONE_WAY) * (shares @ curve**2):
            return way
    return "mixed"
