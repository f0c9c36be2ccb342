"""Telling a metric, `f(y, prediction)`, from a scorer, `f(model, X, y)`."""

import re
from collections.abc import Callable
from inspect import Parameter, signature
from typing import Any

from shufflewise._utils.errors import BadInput

TARGET = re.compile(r"y|y_?true|y_test|actuals?|truth|labels?(_true)?|targets?|observed")
"""What a metric calls its first argument, and no scorer would call a model."""
PROBABILITY = re.compile(r"prob|score")
LOSS = re.compile(r"error|loss|deviance|^r?m[sa]p?e$")
POSITIONAL = (Parameter.POSITIONAL_ONLY, Parameter.POSITIONAL_OR_KEYWORD)


def refuse_metric(function: Callable[..., Any]) -> None:
    """Raise an error that shows how to make a scorer of it, if it is a metric."""
    try:
        parameters = signature(function).parameters.values()
    except (TypeError, ValueError):  # Compiled code need not say what it takes.
        return
    names = [each.name for each in parameters if each.kind in POSITIONAL]
    if len(names) < 2:
        return
    takes_more = any(each.kind is Parameter.VAR_POSITIONAL for each in parameters)
    takes_y = "weight" not in names[2] if names[2:] else takes_more
    is_statistic = str(getattr(function, "__module__", "")).startswith("scipy.")
    if takes_y and not (TARGET.fullmatch(names[0]) or is_statistic):
        return
    name = getattr(function, "__name__", "")
    arguments = [name if name.isidentifier() else "metric"]
    advice = " Add greater_is_better=False if less is better."
    if LOSS.search(name):
        arguments.append("greater_is_better=False")
        advice = ""
    if PROBABILITY.search(names[1]):
        arguments.append('response_method="predict_proba"')
    raise BadInput(
        "scoring looks like a metric function, f(y, prediction), but a scorer takes (model, X, y). "
        f"Pass sklearn.metrics.make_scorer({', '.join(arguments)}).{advice}"
    )
