"""The options that say how to measure, checked once."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from tqdm.auto import tqdm

from shufflewise._data.conditional import CONDITIONAL_REPEATS
from shufflewise._engines import ENGINES
from shufflewise._measure.scorers import check_scoring
from shufflewise._models.description import describe
from shufflewise._utils.arguments import is_whole
from shufflewise._utils.errors import BadInput
from shufflewise._utils.wording import counted, listed, quoted, suggestion

QUIET_SECONDS = 2
"""A shorter job is over before a progress bar would be missed."""
MOST_REPEATS = 100_000
"""Far more than any precision calls for."""
MOST_DROPS = 2 * 10**8
"""A study of 5,000 days, 1,000 features and 30 repeats has fewer."""
CALLS_FOR_EXACT = 200
"""About as many values of a feature as a boosted model tells apart."""


@dataclass(frozen=True)
class Options:
    """The arguments of the same names. `n_folds` is set once the folds are drawn."""

    scoring: Any
    n_repeats: Any
    n_jobs: int | None
    max_samples: float = 1.0
    intervals: bool | str = "auto"
    engine: str = "auto"
    progress: bool | str = "auto"
    n_folds: int = 1
    is_conditional: bool = False
    effects: bool = False
    is_one_of_many: bool = False
    """Whether so many jobs follow that loading a fast engine pays, however small each is."""

    def __post_init__(self) -> None:
        check_scoring(self.scoring)
        is_count = is_whole(self.n_repeats) and 1 <= self.n_repeats <= MOST_REPEATS
        if not (is_count or self.n_repeats == "exact"):
            raise BadInput(
                f'n_repeats must be from 1 to {MOST_REPEATS:,}, or "exact", not '
                f"{quoted(self.n_repeats)}."
            )
        if self.n_jobs is not None and not (is_whole(self.n_jobs) and self.n_jobs):
            raise BadInput(
                f"n_jobs must be None or a whole number other than 0, not {quoted(self.n_jobs)}."
            )
        if self.engine not in ENGINES:
            raise BadInput(
                f"engine={quoted(self.engine)} is not an engine. {suggestion(self.engine, ENGINES)}"
            )
        if not isinstance(self.effects, bool | np.bool_):
            raise BadInput(
                f"effects must be True or False, not {quoted(self.effects)}. To trace only some "
                "columns, name them in features."
            )
        for name in ("intervals", "progress"):
            if (value := getattr(self, name)) not in ("auto", True, False):
                raise BadInput(f'{name} must be "auto", True or False, not {quoted(value)}.')

    def for_method(self, method: str, known: Sequence[str]) -> Self:
        if method not in known:
            raise BadInput(f"method must be one of {listed(known)}, not {quoted(method)}.")
        if method != "conditional":
            return self
        if self.n_repeats == "exact":
            raise BadInput(
                f'method="conditional" takes a number of repeats, of which {CONDITIONAL_REPEATS} '
                "already try each row with all its donors."
            )
        return replace(
            self, is_conditional=True, n_repeats=min(self.n_repeats, CONDITIONAL_REPEATS)
        )

    def n_calls(self, n_features: int) -> int:
        """Return how often the plain engine would predict a table, roughly."""
        each = CALLS_FOR_EXACT if self.n_repeats == "exact" else int(self.n_repeats)
        return self.n_folds * n_features * each

    def require_room(self, n_features: int, n_splits: int) -> None:
        """Refuse a job whose drops would not fit. `n_splits` counts one fold's, for all scores."""
        n_repeats = 1 if self.n_repeats == "exact" else int(self.n_repeats)
        if (n_drops := self.n_folds * n_splits * n_features * n_repeats) > MOST_DROPS:
            raise BadInput(
                f"Features times repeats times scores times folds or periods must be at most "
                f"{MOST_DROPS:,}, but is {n_drops:,}. Lower n_repeats, or measure fewer features."
            )

    def described(self, estimator: Any, random_state: Any) -> dict[str, str]:
        """Return what a result's `setup` says of the model and these options."""
        method = "exact" if self.n_repeats == "exact" else counted(self.n_repeats, "repeat")
        return describe(estimator) | {
            "method": f"conditional, {method}" if self.is_conditional else method,
            "seed": str(random_state) if is_whole(random_state) else "not fixed",
        }

    def progress_bar(self, n_folds: int) -> Any:
        """By default it shows only on a terminal or in a notebook, and only for a long job."""
        is_auto = self.progress == "auto"
        return tqdm(
            total=n_folds * (1 + 1e-9),  # Shares of a fold must not add up to more than it.
            desc="Shuffling",
            bar_format="{l_bar}{bar}| {elapsed} gone, {remaining} left",
            disable=None if is_auto else not self.progress,
            delay=QUIET_SECONDS if is_auto else 0,
            leave=not is_auto,
        )
