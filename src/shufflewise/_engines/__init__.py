"""Predictions under a shuffle. Engines know no metric.

A fast engine is first built from what the model holds, and then checked against what it predicts.
"""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from shufflewise._data.table import Table
from shufflewise._engines.base import Engine, Responder
from shufflewise._engines.building import BUILDERS, Brief, Caution, responder_for
from shufflewise._engines.checking import DIFFERS, Check
from shufflewise._engines.fast import FastEngine
from shufflewise._engines.plain import PlainEngine
from shufflewise._engines.scorers import ScorerEngine
from shufflewise._models.predictor import Predictor
from shufflewise._utils.arrays import Array
from shufflewise._utils.errors import BadInput, Unsupported

ENGINES = ("auto", *dict.fromkeys(builder.name for builder in BUILDERS.values()), "plain")

ATTEMPTS = (
    Caution(),
    Caution(checks_each_form=True),
    Caution(checks_each_form=True, reruns_all_steps=True),
    Caution(checks_each_form=True, wants_last_bits=True),
)


def choose_engine(
    wanted: str,
    predictor: Predictor,
    table: Table,
    responses: Collection[str],
    n_calls: int | None,
    target: Array,
    asked: Collection[str] = (),
) -> Engine:
    """Return the engine for a job of `n_calls` shuffles, or with None for a job of any size.

    The rows that have a `target` are scored. Any further rows of the table are only donors.
    `asked` are the methods that scorers call, if they take the model and X.
    """
    if wanted == "plain":
        return PlainEngine(predictor, table, responses, "it was asked for", len(target))
    try:
        if "table" in responses and not asked:
            raise Unsupported("the scorer does not simply ask the model to predict X")
        needed = {*responses, *asked} - {"table"}
        responder = _checked(
            predictor, table, needed, n_calls if wanted == "auto" else None, target
        )
        if wanted not in ("auto", *responder.engines):
            [name, *_] = responder.engines
            raise Unsupported(responder.engines[name] or f"it is a {name.removesuffix('s')} model")
    except Unsupported as reason:
        if wanted == "auto":
            return PlainEngine(predictor, table, responses, str(reason), len(target))
        name = type(predictor.estimator).__name__
        advice = 'Use engine="auto".'
        raise BadInput(f'engine="{wanted}" cannot run this {name}: {reason}. {advice}') from None
    engine = FastEngine(responder, needed, len(target))
    return ScorerEngine(engine, predictor, table, asked) if "table" in responses else engine


def _checked(
    predictor: Predictor, table: Table, responses: set[str], n_calls: int | None, target: Array
) -> Responder:
    """Return the first responder that gives the estimator's own predictions."""
    offsets = None
    if predictor.offsets:  # The check predicts rows that are only donors too, from any offset.
        offsets = predictor.offsets.values.take(np.arange(table.n_rows), axis=0, mode="clip")
        predictor = Predictor(predictor.estimator, offsets)
    check = Check(predictor, table, target, responses)
    brief = Brief(frozenset(check.responses), n_calls, target, offsets)
    for caution in ATTEMPTS:
        responder = responder_for(predictor.estimator, table, replace(brief, caution=caution))
        if check.is_passed_by(responder):
            return responder
        if caution.reruns_all_steps and check.is_passed_on_whole_table_by(responder):
            return responder
    raise Unsupported(DIFFERS)
