"""A LightGBM model's booster, and the text in which that describes itself."""

import re
from collections import defaultdict
from typing import TypeAlias

from shufflewise._models import forms
from shufflewise._models.forms import Estimator
from shufflewise._utils.arrays import cut
from shufflewise._utils.errors import Unsupported
from shufflewise._utils.threads import on_threads

Fields: TypeAlias = dict[str, list[str]]
"""For each key of a booster's text, the rest of every line that has it."""
TREES_PER_CALL = 75
"""LightGBM writes a text of over 1 MiB twice. Smaller parts can also be written at once."""


def is_booster(estimator: Estimator) -> bool:
    return forms.is_exactly(estimator, "lightgbm", "Booster")


def booster_of(estimator: Estimator) -> Estimator:
    return estimator if is_booster(estimator) else estimator.booster_


def setting(text: str, pattern: str) -> str:
    """Return the rest of the line that starts with a pattern, in a booster's text."""
    found = re.search(f"^{pattern}(.*)", text, re.MULTILINE)
    return found[1] if found else ""


def objective_of(booster: Estimator) -> str:
    """Return the objective's name and options, or nothing if it is a function of the user's."""
    header = booster.model_to_string(1).partition("\nTree=")[0]
    return setting(header, "objective=")


def fields_of(booster: Estimator) -> Fields:
    """Return the fields of the trees that `predict` uses: up to the best iteration, if any."""
    n_iterations = max(booster.best_iteration, 0) or booster.current_iteration()
    if not n_iterations:
        raise Unsupported("it has no trees")
    step = max(1, TREES_PER_CALL // booster.num_model_per_iteration())
    fields = defaultdict(list)
    parts = [(part.stop - part.start, part.start) for part in cut(n_iterations, step)]
    for text in on_threads(booster.model_to_string, parts):
        for line in text[: text.index("\nend of trees\n")].split("\n"):
            key, _, values = line.partition("=")
            fields[key].append(values)
    return fields
