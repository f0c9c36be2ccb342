"""What scikit-learn's models expect, followed through pipelines and wrappers.

A column is followed for as long as steps hand its values on unchanged. The first step that does
anything else with them says what the column must hold.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TypeAlias

import numpy as np
import pandas as pd

from shufflewise._models import expected
from shufflewise._models.branches import TIDIED, Branch, n_outputs_in
from shufflewise._models.expected import NUMBER, OPAQUE, UNUSED, Evidence, Expected, Input, Kind
from shufflewise._models.forms import Estimator
from shufflewise._models.lineage import lineage_of, with_known_inputs
from shufflewise._models.pipelines import unwrap
from shufflewise._models.step_libraries import branches_of
from shufflewise._models.steps import acting_steps, is_a, is_idle, is_pipeline, is_selector
from shufflewise._models.wrappers import GIVE_ARRAYS, models_inside
from shufflewise._utils.arrays import Array

Ask: TypeAlias = Callable[[Estimator], Expected]
"""Returns what any model expects, whatever its library."""

CHANGED = -1
"""What stands for an input's position, in a column that a step has computed."""


def expects(estimator: Estimator, ask: Ask) -> Expected:
    """Any model that no other library claims is taken to follow scikit-learn's conventions."""
    inner = unwrap(estimator)
    classes = expected.classes_of(estimator)
    if not inner.steps and inner.model is not estimator:
        return replace(ask(inner.model), classes=classes, bare=None)
    steps = with_known_inputs(inner.steps, is_start=True)
    first = steps[0] if steps else estimator
    names = expected.real_names(getattr(first, "feature_names_in_", None))
    n_inputs = int(getattr(first, "n_features_in_", None) or len(names))
    models = [inner.model] if inner.steps else _members(estimator)

    def describe(evidence: Evidence) -> list[Input]:
        if not models:
            return _own_inputs(estimator, n_inputs)
        trail = Trail(n_inputs)
        columns = np.arange(n_inputs)
        for step in steps:
            columns = trail.through(step, columns)
        for model in models:
            trail.into(ask(model), columns, evidence)
        return trail.inputs()

    return Expected(names, n_inputs, describe, classes=classes)


def _members(estimator: Estimator) -> Sequence[Estimator]:
    """Return the models that get X just as their wrapper did."""
    return [] if type(estimator).__name__ in GIVE_ARRAYS else models_inside(estimator)


def _own_inputs(model: Estimator, n_inputs: int) -> list[Input]:
    """Return what a model takes that has no steps and no members."""
    wraps_a_pipeline = hasattr(getattr(model, "estimator", None), "steps")
    inputs = [NUMBER if _is_sklearns(model) and not wraps_a_pipeline else OPAQUE] * n_inputs
    if getattr(model, "is_categorical_", None) is not None:  # HistGradientBoosting.
        encoder = model._preprocessor.named_transformers_["encoder"]
        columns = np.flatnonzero(model.is_categorical_)
        for j, levels in zip(columns, encoder.categories_, strict=True):
            inputs[j] = Input(Kind.CATEGORY, pd.Index(levels).dropna())
    return inputs


def _is_sklearns(part: Estimator) -> bool:
    return type(part).__module__.startswith("sklearn.")


class Trail:
    """What the steps so far have asked of each input.

    `columns` holds, for each column that a step receives, the input that it still is, or CHANGED.
    """

    def __init__(self, n_inputs: int) -> None:
        self._asked = [UNUSED] * n_inputs
        self._imputed: dict[int, object] = {}
        self._tidied: set[int] = set()

    def inputs(self) -> list[Input]:
        """An imputer hands on plain values, whatever the next step would have taken.

        Of what is asked of a tidied column, only an encoder's levels hold for the input too.
        """
        inputs = list(self._asked)
        for j in self._tidied:
            inputs[j] = inputs[j] if inputs[j].kind is Kind.LEVEL else OPAQUE
        for j, missing in self._imputed.items():
            kind = Kind.LEVEL if inputs[j].kind is Kind.CATEGORY else inputs[j].kind
            inputs[j] = Input(kind, inputs[j].levels, missing)
        return inputs

    def into(self, model: Expected, columns: Array, evidence: Evidence) -> None:
        """Note what the model at the end of the steps asks for."""
        if (columns == CHANGED).all():
            return
        if model.n_inputs != len(columns):
            self._ask(columns, [OPAQUE] * len(columns))
            return

        def passed_on(j: int, levels: pd.Index) -> float:
            return 0.0 if columns[j] == CHANGED else evidence(int(columns[j]), levels)

        self._ask(columns, model.describe(passed_on))

    def through(self, step: Estimator, columns: Array) -> Array:
        """Note what one step asks for, and return the columns that it gives the next."""
        is_identity = is_a(step, "preprocessing", "FunctionTransformer") and step.func is None
        if is_idle(step) or is_identity:
            return columns
        is_as_fitted = getattr(step, "n_features_in_", len(columns)) == len(columns)
        if not is_as_fitted or (columns == CHANGED).all():
            self._ask(columns, [OPAQUE] * len(columns))
            return self._changed(step, columns)
        if is_a(step, "frozen", "FrozenEstimator"):
            return self.through(step.estimator, columns)
        if is_pipeline(step):
            for part in with_known_inputs(acting_steps(step)):
                columns = self.through(part, columns)
            return columns
        if is_a(step, "pipeline", "FeatureUnion"):
            parts = [part for _, part in step.transformer_list if part != "drop"]
            return np.concatenate([self.through(part, columns) for part in parts])
        if (branches := branches_of(step)) is not None:
            return self._through_branches(branches, columns)
        if is_selector(step):
            return columns[lineage_of([step], len(columns)).owners]
        if is_a(step, "impute", "SimpleImputer"):
            return self._through_imputer(step, columns)
        self._ask(columns, _asked_by(step, len(columns)))
        return self._changed(step, columns)

    def _through_branches(self, branches: list[Branch], columns: Array) -> Array:
        outputs = np.full(n_outputs_in(branches), CHANGED)
        for branch in branches:
            given = columns[list(branch.inputs)]
            if branch.takes is TIDIED:
                self._tidied.update(given[given != CHANGED].tolist())
            elif branch.takes:
                self._ask(given, [branch.takes] * len(given))
                continue
            passed = self.through(branch.step, given)
            if len(passed) == len(branch.outputs):
                outputs[list(branch.outputs)] = passed
            else:
                self._ask(passed, [OPAQUE] * len(passed))
        return outputs

    def _through_imputer(self, step: Estimator, columns: Array) -> Array:
        """If one imputer takes a code and another takes real gaps, gaps are for the latter."""
        for j in columns[columns != CHANGED].tolist():
            if j not in self._imputed or _is_nan(step.missing_values):
                self._imputed[j] = step.missing_values
        if step.statistics_.dtype.kind != "O":
            self._ask(columns, [NUMBER] * len(columns))
        outputs = columns[lineage_of([step], len(columns)).owners]
        if step.add_indicator:
            outputs[len(outputs) - len(step.indicator_.features_) :] = CHANGED
        return outputs

    def _changed(self, step: Estimator, columns: Array) -> Array:
        """Return CHANGED for each output of a step.

        Where their number is unknown, a wrong one makes the next step's inputs opaque.
        """
        return np.full(len(lineage_of([step], len(columns)).owners), CHANGED)

    def _ask(self, columns: Array, inputs: Sequence[Input]) -> None:
        """Note what is asked of each column, unless something stricter was asked before."""
        for j, wanted in zip(columns.tolist(), inputs, strict=True):
            if j != CHANGED and wanted.kind.value > self._asked[j].kind.value:
                self._asked[j] = wanted


def _asked_by(step: Estimator, n_inputs: int) -> list[Input]:
    """Return what a step that computes new columns takes."""
    levels = getattr(step, "categories_", None)
    if isinstance(levels, list) and len(levels) == n_inputs:
        return [_encoded(np.asarray(each)) for each in levels]
    if type(step).__module__ == "sklearn.feature_extraction.text":
        return [Input(Kind.TEXT, missing="") if hasattr(step, "analyzer") else NUMBER] * n_inputs
    if not _is_sklearns(step) or not isinstance(getattr(step, "func", None), np.ufunc | None):
        return [OPAQUE] * n_inputs
    return [Input(Kind.NUMBER, missing=getattr(step, "missing_values", np.nan))] * n_inputs


def _encoded(categories: Array) -> Input:
    """To an encoder, None and NaN are different levels."""
    has_none = any(level is None for level in categories.tolist())
    levels = pd.Index(categories, dtype=object if categories.dtype.kind in "OU" else None)
    return Input(Kind.LEVEL, levels.dropna(), None if has_none else np.nan)


def _is_nan(value: object) -> bool:
    return value is not None and bool(pd.isna(value))
