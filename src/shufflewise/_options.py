"""The options that say how to measure, checked once."""

from dataclasses import dataclass
from typing import Any

from tqdm.auto import tqdm

from shufflewise._common import is_whole, quoted, suggestion
from shufflewise._engines import ENGINES
from shufflewise._scoring import check_scoring

QUIET_SECONDS = 2


@dataclass(frozen=True)
class Options:
    scoring: Any
    n_repeats: int
    n_jobs: int | None
    max_samples: float
    engine: str
    progress: bool | str

    def __post_init__(self) -> None:
        check_scoring(self.scoring)
        if not is_whole(self.n_repeats) or self.n_repeats < 1:
            raise ValueError(
                f"n_repeats must be a whole number from 1, not {quoted(self.n_repeats)}."
            )
        if self.n_jobs is not None and not (is_whole(self.n_jobs) and self.n_jobs):
            raise ValueError(
                f"n_jobs must be None or a whole number other than 0, not {quoted(self.n_jobs)}."
            )
        if self.engine not in ENGINES:
            raise ValueError(
                f"engine={quoted(self.engine)} is not an engine. {suggestion(self.engine, ENGINES)}"
            )
        if self.progress not in ("auto", True, False):
            raise ValueError(
                f'progress must be "auto", True or False, not {quoted(self.progress)}.'
            )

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
