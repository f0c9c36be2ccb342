"""What ties a file's rows together, so that shuffled folds would let a model recognise them."""

from collections.abc import Hashable

import numpy as np
import pandas as pd

from shufflewise._files.columns import kind_of
from shufflewise._files.identifiers import why_not_a_feature
from shufflewise._folds.ties.copies import find_copies, row_hashes
from shufflewise._folds.ties.in_time import follow_given_time, look_for_time
from shufflewise._folds.ties.record import Ties
from shufflewise._folds.ties.together import is_repeating_identifier, keep_together
from shufflewise._inference.neighbours import follows_its_neighbours

SERIAL = 0.25
"""An autocorrelation of the target from which shuffled folds flatter a model."""


def find_ties(
    X: pd.DataFrame,
    inputs: list[Hashable],
    y: pd.Series,
    labels: dict[str, pd.Series],
    horizon: int | None,
) -> Ties:
    """Add to what the options say.

    X and y hold the rows that have a target. `inputs` are the columns that the model may be given.
    """
    ties = Ties(dict(labels), horizon or 1)
    features = [X[name] for name in inputs if not why_not_a_feature(X[name])]
    # From here on the rows are in an order that only their values decide.
    order = np.argsort(row_hashes([*features, y]), kind="stable")
    y_in_file = y
    X = X.iloc[order]
    y = y.iloc[order]
    copies = _copies([each.iloc[order] for each in features], y)
    is_open = not labels.keys() & {"order_by", "groups"}
    repeating = [values for _, values in X.items() if is_open and is_repeating_identifier(values)]

    if is_open and (entity := look_for_time(ties, X, y, copies, repeating)) is not None:
        repeating = [each for each in repeating if each.name != entity.name]
    if "order_by" in labels:
        follow_given_time(ties, X, y, horizon)
    keep_together(ties, y, copies, repeating)

    if is_open and "order_by" not in ties.labels and _has_similar_neighbours(y_in_file, ties):
        ties.note(
            "Neighbouring rows have similar targets. If their order is that of time, or they "
            "belong together, shuffled folds flatter the model.",
            "If so, pass --order-by or --groups.",
        )
    return ties


def _copies(features: list[pd.Series], y: pd.Series) -> pd.Series | None:
    """Return a label that copies share. A record entered twice may have two dates, or one."""
    undated = [values for values in features if kind_of(values) != "date"]
    labels = find_copies(undated, y)
    if labels is None and len(undated) < len(features):
        labels = find_copies(features, y)
    return None if labels is None else pd.Series(labels, y.index)


def _has_similar_neighbours(y: pd.Series, ties: Ties) -> bool:
    """Whether the target follows the file's order. Only a note may rest on that order."""
    if "groups" in ties.labels:
        y = y[~ties.labels["groups"][y.index].duplicated()]
    return follows_its_neighbours(y.to_numpy(), SERIAL)
