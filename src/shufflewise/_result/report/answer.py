"""The answer in a few plain sentences."""

import numpy as np
import pandas as pd

from shufflewise._result.importance import Importance
from shufflewise._result.text import panel_summary, shortened
from shufflewise._utils.notes import Kind, of_kind
from shufflewise._utils.wording import counted, printable

SCORE_NAMES = {
    "r2": "R²",
    "roc_auc": "ROC AUC",
    "roc_auc_ovr": "one-vs-rest ROC AUC",
    "ic": "rank IC",
    "pearson_ic": "Pearson IC",
}


def answer(result: Importance) -> list[str]:
    frame, score = result.to_frame(), SCORE_NAMES.get(result.scoring, result.scoring)
    verdicts = {verdict: rows for verdict, rows in frame.groupby("verdict")}  # noqa: C416
    n_tested = frame["verdict"].isin(["signal", "within noise"]).sum()
    rows = f" on {result.n_rows:,} held-out rows" if result.n_rows else ""
    baseline = f"The model's {score} is {result.baseline_score:z.3g}{rows}."
    if "signal" in verdicts:
        signal = verdicts["signal"]
        lead = _signal_leaders(frame, result, score)
        rest = (
            f"{len(signal)} of {counted(n_tested, 'feature')} "
            f"{'stands' if len(signal) == 1 else 'stand'} out from noise."
        )
    elif "within noise" in verdicts:
        lead = "No feature stands out from noise."
        largest = verdicts["within noise"]["importance"]
        among = " among those tested" if largest.index[0] != frame.index[0] else ""
        rest = (
            f"The largest drop{among} is {largest.iloc[0]:.2g}, for {_name(largest.index[0])}, "
            "and chance could explain it."
        )
    else:
        is_used = frame["importance"].iloc[0] > 0
        lead = (
            _leaders(frame[frame["importance"] > 0], result, score)
            if is_used
            else "No feature helps the score."
        )
        rest = "There are no intervals, so these drops may be noise."
    doubts = [note.finding for note in of_kind(Kind.SKILL, result.notes)]
    return [lead, " ".join([baseline, *panel_summary(result), rest]), *doubts]


def _signal_leaders(frame: pd.DataFrame, result: Importance, score: str) -> str:
    """Rank the signals only down to the first feature that is not one."""
    is_signal = (frame["verdict"] == "signal").to_numpy()
    if is_signal[0]:
        return _leaders(frame[np.logical_and.accumulate(is_signal)], result, score)
    first = frame[is_signal].iloc[:1]
    return (
        f"The largest drop that stands out from noise is {first['importance'].iloc[0]:.3g}, for "
        f"{_name(first.index[0])}. That of {_name(frame.index[0])} is larger, but less certain."
    )


def _leaders(frame: pd.DataFrame, result: Importance, score: str) -> str:
    first, *others = map(_name, frame.index[:3])
    then = f", then on {' and '.join(others)}" if others else ""
    action = "Fitting without" if result.setup.get("method") == "refit" else "Shuffling"
    return (
        f"The model relies most on {first}{then}. {action} {first} lowers its {score} by "
        f"{frame['importance'].iloc[0]:.3g}."
    )


def _name(feature: object) -> str:
    return f"“{shortened(printable(feature))}”"
