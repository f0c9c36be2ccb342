"""The result of a measurement."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import compress
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

from shufflewise._inference.blocks import deviation
from shufflewise._inference.errors import Errors, q_values, stand_out
from shufflewise._result.comparison_text import comparison_as_text
from shufflewise._result.pickling import from_state, to_state
from shufflewise._result.shareable import Shareable
from shufflewise._result.text import as_text
from shufflewise._utils.arrays import Array
from shufflewise._utils.errors import BadInput
from shufflewise._utils.notes import Note, Topic
from shufflewise._utils.wording import counted, quoted

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from shufflewise._result.comparison import Comparison

SKLEARN_KEYS = ("importances_mean", "importances_std", "importances")


@dataclass(frozen=True, eq=False, repr=False)
class Importance(Shareable, Mapping[str, Array]):
    """How far a score falls when each feature is shuffled.

    Like scikit-learn's result, it also answers to `result["importances_mean"]`.

    Attributes:
        importances: The drops by feature and repeat, averaged over any folds or periods.
        feature_names: The columns and named groups that were measured, in column order.
        scoring: The name of the score.
        engine: `"trees"`, `"linear"`, `"sums"` or `"plain"`.
        engine_reason: Why the plain engine ran, if it did.
        by_split: The mean drops, with a row per fold or period and a column per feature.
        baseline_by_split: The score of each fold or period before shuffling.
        baseline_std_error: In a panel, the standard error of `baseline_score`.
        n_rows: How many rows were scored.
        notes: Findings in plain words.
        setup: How the result came about: the model, the folds, the repeats and the seed.
        twins: How closely the features in each cluster of twins are associated, from 0 to 1.
        effects: With `effects=True`, a frame of `feature`, `value` and `prediction`: the mean
            prediction when every row takes that value. Several classes or outputs add `class`.
        segments: With `by`, a `Comparison` that holds a result for each segment.
    """

    importances: Array
    feature_names: list[Hashable]
    scoring: str
    engine: str
    by_split: pd.DataFrame
    baseline_by_split: pd.Series
    engine_reason: str = ""
    baseline_std_error: float = np.nan
    n_rows: int = 0
    notes: list[str] = field(default_factory=list)
    setup: dict[str, str] = field(default_factory=dict)
    twins: pd.DataFrame = field(default_factory=pd.DataFrame)
    segments: "Comparison | None" = None
    _errors: Errors | None = None
    _took_long: bool = True
    _unmeasured: Array | bool = False
    """Whether each feature varies, but no shuffle could move it."""
    _bound: Array | bool = False
    """Whether each fold held only a part of each feature's range."""
    _confined: Array | bool = False
    """Whether a shuffle could barely move each feature."""
    _determined: Array | bool = False
    """Whether each feature is unmeasured because the other columns determine it."""
    _share_moved: Array | None = None
    """For conditional donors, the share of rows in which each feature could be swapped."""
    _impurity: Array | None = None
    """Each feature's share of a tree model's split gain."""
    _gains: Array | None = None
    """How far each split's baseline is above chance."""
    _split_weights: Array | None = None
    """For a segment, each fold's weight, which follows the segment's share of that fold."""
    effects: pd.DataFrame | None = None
    _directions: Array | None = None
    """Which way each feature acts, or "" if it has no curve."""
    _effect_scales: Array | None = None
    """Whether each feature's values are "numbers", "ranks" or "levels"."""
    _effect_shares: Array | None = None
    """For each row of `effects`, the share of the data that its value stands for."""
    _effect_quantity: str = ""
    """What `effects` averages, such as 'probability of "yes"'."""

    __module__ = "shufflewise"  # Pickles name this path, which will not move.
    __eq__ = object.__eq__  # Mapping's would compare arrays.
    __hash__ = object.__hash__

    @classmethod
    def from_scores(
        cls, baseline: float, scores: Mapping[Any, Sequence[float]], *, scoring: str = "score"
    ) -> Self:
        """Build a result from scores that you already have. Greater must be better.

        Scores alone give no intervals, so every verdict is `"untested"`.

        Args:
            baseline: The score before shuffling.
            scores: For each feature, the score after each of its shuffles.
            scoring: A name for the score.
        """
        rows = {name: np.atleast_1d(np.asarray(each, float)) for name, each in scores.items()}
        shapes = {row.shape for row in rows.values()}
        if len(shapes) != 1 or any(row.ndim > 1 or not row.size for row in rows.values()):
            raise BadInput(
                "scores must give the same number of scores, at least one, for each feature."
            )
        for name, row in [("baseline", np.array(float(baseline))), *rows.items()]:
            if not np.isfinite(row).all():
                raise BadInput(f"The score for {quoted(name)} is NaN or infinite.")
        drops = baseline - np.array(list(rows.values()))
        splits = pd.RangeIndex(1, name="fold")
        why = "There are no intervals: they need the predictions behind the scores."
        return cls(
            importances=drops,
            feature_names=list(rows),
            scoring=scoring,
            engine="none",
            by_split=pd.DataFrame([drops.mean(axis=1)], splits, feature_index(list(rows))),
            baseline_by_split=pd.Series([float(baseline)], splits, name=scoring),
            notes=[Note(why, topic=Topic.UNTESTED)],
        )

    @property
    def importances_mean(self) -> Array:
        """The mean drop of each feature."""
        return np.asarray(self.importances.mean(axis=1))

    @property
    def importances_std(self) -> Array:
        """The standard deviation over R repeats, with divisor R, as in scikit-learn."""
        return deviation(self.importances)

    @property
    def baseline_score(self) -> float:
        """The score before shuffling, averaged over any folds or periods."""
        return float(np.average(self.baseline_by_split, weights=self._split_weights))

    @property
    def is_panel(self) -> bool:
        """Whether the splits are periods."""
        return bool(self.by_split.index.name == "period")

    @property
    def information_ratio(self) -> float:
        """In a panel, the baseline's mean gain over chance, over its spread between periods.

        That is mean(gain) / sd(gain), with gain = baseline − chance in each period.
        Chance is the score of a model without features. It is known for the built-in scores only.
        """
        gains = self._gains_by_period()
        if len(gains) < 2:
            return np.nan
        return float(gains.mean() / (deviation(gains, ddof=1) or np.nan))

    @property
    def hit_rate(self) -> float:
        """In a panel, the share of periods with a baseline above chance."""
        gains = self._gains_by_period()
        return float((gains > 0).mean()) if len(gains) else np.nan

    def _gains_by_period(self) -> Array:
        """Return how far each period's baseline is above chance, or nothing if that is unknown."""
        return self._gains if self.is_panel and self._gains is not None else np.zeros(0)

    def _across_periods(self) -> list[str]:
        """Return a sentence with those of a panel's figures that are known, if any are."""
        figures = {
            "standard error": f"{self.baseline_std_error:.2g}",
            "information ratio": f"{self.information_ratio:z.2f}",
            "hit rate": f"{self.hit_rate:.0%}",
        }
        known = ", ".join(f"{name} {text}" for name, text in figures.items() if "nan" not in text)
        return [f"Across periods: {known}."] if known else []

    def _names_where(self, flags: Array | bool) -> list[Hashable]:
        """Return the flagged features. One flag may stand for all."""
        return list(compress(self.feature_names, np.broadcast_to(flags, len(self.feature_names))))

    def _errors_of_measured(self) -> Errors:
        errors = self._errors or Errors(np.full(len(self.feature_names), np.nan), degrees=1)
        return errors.without(self._unmeasured)

    def to_frame(self) -> pd.DataFrame:
        """Return a row per feature, largest first.

        | Column | Meaning |
        |---|---|
        | `importance` | The mean drop |
        | `spread` | Its standard deviation over R repeats, with divisor R − 1 |
        | `std_error`, `ci_low`, `ci_high` | Its standard error and 95% interval |
        | `p_value`, `q_value` | One-sided, and after Benjamini–Hochberg |
        | `verdict` | `"signal"`, `"within noise"`, `"determined"`, `"unmeasured"` or `"untested"` |
        | `direction` | With `effects=True`: `"rises"`, `"falls"`, `"mixed"` or `"flat"` |
        | `moved` | With `method="conditional"`, the share of rows that could swap the feature |
        | `impurity` | For a tree model, the share of its split gain |

        A signal has q ≤ 0.10 and an interval above zero.
        """
        mean = self.importances_mean
        n_repeats, errors = self.importances.shape[1], self._errors_of_measured()
        low, high = errors.intervals(mean)
        p = errors.p_values(mean)
        q = q_values(p)
        verdicts = {
            "signal": stand_out(q, low),
            "determined": self._determined,
            "unmeasured": self._unmeasured | self._confined,
            "untested": np.isnan(q),
        }
        columns = {
            "importance": mean,
            "spread": deviation(self.importances, ddof=1) if n_repeats > 1 else np.nan,
            "std_error": errors.values,
            "ci_low": low,
            "ci_high": high,
            "p_value": p,
            "q_value": q,
            "verdict": np.select(list(verdicts.values()), list(verdicts), "within noise"),
        }
        if self._directions is not None:
            columns["direction"] = np.array(
                [each or np.nan for each in self._directions.tolist()], object
            )
        if self._share_moved is not None:
            columns["moved"] = self._share_moved
        if self._impurity is not None:
            columns["impurity"] = self._impurity
        return pd.DataFrame(columns, self.by_split.columns).take(np.argsort(-mean, kind="stable"))

    def to_text(self, most: int | None = None) -> str:
        """Return the table that `print` shows, with at most so many features."""
        is_worth_saying = self.engine_reason and self._took_long
        why = [f"Plain engine, because {self.engine_reason}."] if is_worth_saying else []
        heading = [self.heading, *why, *self._across_periods()]
        text = as_text(heading, self.to_frame(), self.notes, most)
        if self.segments is None:
            return text
        return f"{text}\n\n{comparison_as_text(self.segments, most, already_said=self.notes)}"

    @property
    def heading(self) -> str:
        """One line that says what was measured."""
        facts = [f"{self.n_rows:,} rows"] if self.n_rows else []
        if len(self.by_split) > 1:
            facts.append(counted(len(self.by_split), str(self.by_split.index.name)))
        facts.append(self.setup.get("method", counted(self.importances.shape[1], "repeat")))
        if self.setup and (self._took_long or "plain" not in self.engine):
            facts.append(f"{self.engine} engine")
        return f"Drop in {self.scoring} from {self.baseline_score:.4g} ({', '.join(facts)})"

    def plot(self, kind: str = "importance", *, top: int = 20, ax: "Axes | None" = None) -> "Axes":
        """Draw the result with matplotlib, and return the axes.

        Args:
            kind: `"importance"` (ranked, with intervals and the single repeats), `"impurity"`
                (beside the held-out importance), `"clusters"` (of twins), `"effects"` (up to nine
                curves) or, for a panel, `"over_time"` (cumulative drops) and `"baseline"` (the
                cumulative score above chance).
            top: The most features to show.
            ax: The axes to draw on. Default: those of a new pyplot figure.
        """
        from shufflewise._result.report.plots import plot

        return plot(self, kind, top, ax)

    def __getitem__(self, key: str) -> Array:
        if key not in SKLEARN_KEYS:
            raise KeyError(key)
        return np.asarray(getattr(self, key))

    def __iter__(self) -> Iterator[str]:
        return iter(SKLEARN_KEYS)

    def __len__(self) -> int:
        return len(SKLEARN_KEYS)

    def __getstate__(self) -> dict[str, Any]:
        return to_state(vars(self))

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(from_state(state))


def feature_index(names: Sequence[Hashable]) -> pd.Index:
    """Return the names as an index. A name that is a tuple stays one name."""
    return pd.Index(names, name="feature", tupleize_cols=False)
