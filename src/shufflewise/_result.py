"""The result of a measurement."""

from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from shufflewise._common import Array, counted
from shufflewise._text import as_text

SKLEARN_KEYS = ("importances_mean", "importances_std", "importances")
MOST_PRINTED = 50


@dataclass(frozen=True, eq=False, repr=False)
class Importance(Mapping[str, Array]):
    """How far a score falls when each feature is shuffled.

    Like scikit-learn's result, it also answers to `result["importances_mean"]`.

    Attributes:
        importances: The drops by feature and repeat, averaged over any folds.
        feature_names: The columns and named groups that were measured, in column order.
        scoring: The name of the score.
        engine: `"trees"`, `"linear"` or `"plain"`.
        engine_reason: Why the plain engine ran, if it did.
        by_split: The mean drops, with a row per fold and a column per feature.
        baseline_by_split: The score of each fold before shuffling.
        n_rows: How many rows were scored.
        notes: Findings in plain words.
    """

    importances: Array
    feature_names: list[Hashable]
    scoring: str
    engine: str
    engine_reason: str
    by_split: pd.DataFrame
    baseline_by_split: pd.Series
    n_rows: int
    notes: list[str]

    __eq__, __hash__ = object.__eq__, object.__hash__  # Mapping's would compare arrays.

    @property
    def importances_mean(self) -> Array:
        """The mean drop of each feature."""
        return np.asarray(self.importances.mean(axis=1))

    @property
    def importances_std(self) -> Array:
        """The standard deviation over R repeats, with divisor R, as in scikit-learn."""
        return np.asarray(self.importances.std(axis=1))

    @property
    def baseline_score(self) -> float:
        """The score before shuffling, averaged over any folds."""
        return float(self.baseline_by_split.mean())

    def to_frame(self) -> pd.DataFrame:
        """Return a row per feature, largest first.

        `importance` is the mean drop. `spread` is its standard deviation over R repeats, with
        divisor R − 1, and is empty for a single repeat.
        """
        drops = pd.DataFrame(self.importances, self.by_split.columns)
        frame = pd.DataFrame({"importance": self.importances_mean, "spread": drops.std(axis=1)})
        return frame.sort_values("importance", ascending=False, kind="stable")

    def to_text(self, most: int | None = None) -> str:
        """Return the table that `print` shows, with at most so many features."""
        n_splits, n_repeats = len(self.by_split), self.importances.shape[1]
        facts = [f"{self.n_rows:,} rows", counted(n_repeats, "repeat"), f"{self.engine} engine"]
        if n_splits > 1:
            facts.insert(1, f"{n_splits} {self.by_split.index.name}s")
        heading = f"Drop in {self.scoring} from {self.baseline_score:.4g} ({', '.join(facts)})"
        return as_text(heading, self.to_frame(), self.notes, most)

    def __getitem__(self, key: str) -> Array:
        if key not in SKLEARN_KEYS:
            raise KeyError(key)
        return np.asarray(getattr(self, key))

    def __iter__(self) -> Iterator[str]:
        return iter(SKLEARN_KEYS)

    def __len__(self) -> int:
        return len(SKLEARN_KEYS)

    def __repr__(self) -> str:
        return self.to_text(MOST_PRINTED)
