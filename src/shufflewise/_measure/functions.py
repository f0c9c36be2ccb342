"""Measuring a plain function: the model that stands for it, and its default score."""

from dataclasses import replace
from typing import Any

from shufflewise._data.sample import Sample
from shufflewise._measure.options import Options
from shufflewise._measure.scorers import SCORER, named_scorers
from shufflewise._models.functions import is_function, read_function
from shufflewise._utils.errors import BadInput


def as_model(
    estimator: Any, sample: Sample, options: Options, given_X: object = None
) -> tuple[Any, Options]:
    """Return a model for a function, and options with a score. Any other model is left alone.

    So is a function that only the caller's own scorers will get, as they know how to call it.
    """
    scorers = named_scorers(options.scoring).values()
    are_own = all(callable(each) and type(each) is not SCORER for each in scorers)
    if are_own or not is_function(estimator):
        return estimator, options
    X = sample.without_labels().table.copy()
    model, score = read_function(estimator, X, sample.target, given_X)
    if options.scoring is not None:
        return model, options
    if score is None:
        raise BadInput(
            "estimator is a function, and its output and y do not show which score suits it. Pass "
            'scoring: "r2" for numbers, "accuracy" for labels, "roc_auc" for a ranking of two '
            "classes, or a scorer of your own."
        )
    return model, replace(options, scoring=score)
