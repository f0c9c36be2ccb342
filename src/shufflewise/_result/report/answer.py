"""The answer in a few plain sentences, with which the page opens.

`drops` is always a series of mean drops by feature, largest first.
"""

from collections.abc import Hashable

import pandas as pd

from shufflewise._result.comparison import Comparison
from shufflewise._result.importance import Importance
from shufflewise._result.text import shortened
from shufflewise._utils.notes import Topic, on_topic
from shufflewise._utils.wording import counted, listed

SCORE_NAMES = {
    "r2": "R²",
    "roc_auc": "ROC AUC",
    "roc_auc_ovr": "one-vs-rest ROC AUC",
    "ic": "rank IC",
    "pearson_ic": "Pearson IC",
    "ndcg": "NDCG",
    "quantile_spread": "quantile spread",
}
DIRECTIONS = {"rises": "rises with", "falls": "falls with", "mixed": "varies with"}
MOST_LEADERS = 3
"""A sentence that ranks more features is hard to take in."""


def answer(result: Importance) -> list[str]:
    """Return paragraphs: the main finding, which way it acts, the evidence, and any doubts."""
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
    evidence = " ".join([baseline, *result._across_periods(), evidence])
    return [finding, *_on_directions(frame, result._effect_quantity), evidence, *doubts]


def compared_answer(comparison: Comparison) -> list[str]:
    """Return what differs between two results, and which feature leads in each result."""
    leads: dict[str, list[Hashable]] = {}
    for name, result in comparison.items():
        frame = result.to_frame()
        is_clear = (
            frame["verdict"].iloc[0] in ("signal", "untested") and frame["importance"].iloc[0] > 0
        )
        lead = (
            f"{_first_name(frame['importance'])} matters most"
            if is_clear
            else "No feature clearly leads"
        )
        leads.setdefault(lead, []).append(name)
    every = f"every {comparison.kind}" if len(comparison) != 2 else "both"
    sentences = [
        f"{lead} for {every if len(names) == len(comparison) else listed(names)}."
        for lead, names in leads.items()
    ]
    gaps = [note.finding for note in on_topic(Topic.GAP, comparison._findings())]
    return [*gaps, " ".join(sentences)]


def _on_directions(frame: pd.DataFrame, quantity: str) -> list[str]:
    """Say which way the leading signals act, as far down as the finding names them."""
    is_named = frame["verdict"].isin(["signal", "untested"]) & (frame["importance"] > 0)
    leaders = frame[is_named.cummin()].iloc[:MOST_LEADERS]
    clauses = []
    for direction, wording in DIRECTIONS.items() if "direction" in frame else ():
        if names := [
            f"“{shortened(name)}”" for name in leaders.index[leaders["direction"] == direction]
        ]:
            clauses.append(f"{wording} {' and '.join(names)}")
    joined = ", and ".join(filter(None, [", ".join(clauses[:-1]), *clauses[-1:]]))
    return [f"On average, the {quantity} {joined}."] if clauses else []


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
