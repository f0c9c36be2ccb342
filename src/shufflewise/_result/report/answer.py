"""The answer in a few plain sentences, with which the page opens.

`drops` is always a series of mean drops by feature, largest first.
"""

import pandas as pd

from shufflewise._result.importance import Importance
from shufflewise._result.text import shortened
from shufflewise._utils.notes import Topic, on_topic
from shufflewise._utils.wording import counted

SCORE_NAMES = {
    "r2": "R²",
    "roc_auc": "ROC AUC",
    "roc_auc_ovr": "one-vs-rest ROC AUC",
    "ic": "rank IC",
    "pearson_ic": "Pearson IC",
    "ndcg": "NDCG",
    "quantile_spread": "quantile spread",
}
MOST_LEADERS = 3
"""A sentence that ranks more features is hard to take in."""


def answer(result: Importance) -> list[str]:
    """Return three kinds of paragraph: the main finding, the evidence, and any doubts."""
    frame = result.to_frame()
    drops = frame["importance"]
    is_signal = frame["verdict"] == "signal"
    is_noise = frame["verdict"] == "within noise"
    if is_signal.any():
        finding = _on_signals(result, drops, is_signal)
        tested = counted((is_signal | is_noise).sum(), "feature")
        verb = "stands" if is_signal.sum() == 1 else "stand"
        evidence = f"{is_signal.sum()} of {tested} {verb} out from noise."
    elif is_noise.any():
        finding = "No feature stands out from noise."
        among = "" if is_noise.iloc[0] else " among those tested"
        largest = f"{drops[is_noise].iloc[0]:.2g}, for {_first_name(drops[is_noise])}"
        evidence = f"The largest drop{among} is {largest}, and chance could explain it."
    else:
        finding = _on_leaders(result, drops[drops > 0])
        evidence = "There are no intervals, so these drops may be noise."
    rows = f" on {result.n_rows:,} held-out rows" if result.n_rows else ""
    baseline = f"The model's {_score_name(result)} is {result.baseline_score:z.3g}{rows}."
    doubts = [note.finding for note in on_topic(Topic.SKILL, result.notes)]
    return [finding, " ".join([baseline, *result._across_periods(), evidence]), *doubts]


def _on_signals(result: Importance, drops: pd.Series, is_signal: pd.Series) -> str:
    """Rank the signals only down to the first feature that is not one."""
    if is_signal.iloc[0]:
        return _on_leaders(result, drops[is_signal.cummin()])
    return (
        f"The largest drop that stands out from noise is {drops[is_signal].iloc[0]:.3g}, for "
        f"{_first_name(drops[is_signal])}. That of {_first_name(drops)} is larger, but less "
        "certain."
    )


def _on_leaders(result: Importance, drops: pd.Series) -> str:
    if drops.empty:
        return "No feature helps the score."
    first, *others = (f"“{shortened(name)}”" for name in drops.index[:MOST_LEADERS])
    then = f", then on {' and '.join(others)}" if others else ""
    if result._share_moved is not None:
        adds = f"{drops.iloc[0]:.3g} of {_score_name(result)}"
        then = f", then {' and '.join(others)}" if others else ""
        return f"{first} adds most to the other features{then}. It adds {adds}."
    action = "Fitting without" if result.setup.get("method") == "refit" else "Shuffling"
    effect = f"lowers its {_score_name(result)} by {drops.iloc[0]:.3g}"
    return f"The model relies most on {first}{then}. {action} {first} {effect}."


def _first_name(drops: pd.Series) -> str:
    return f"“{shortened(drops.index[0])}”"


def _score_name(result: Importance) -> str:
    return SCORE_NAMES.get(result.scoring, result.scoring)
