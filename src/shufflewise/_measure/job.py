"""What every way of finding totals works with."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

from shufflewise._data.donors import Donors
from shufflewise._data.sample import Sample
from shufflewise._engines.base import Engine
from shufflewise._measure.tallies.base import Tally

Progress: TypeAlias = Callable[[float], object]
"""Hears how much work is newly done."""


def unheard(amount: float) -> None:
    """Progress that nobody follows."""


@dataclass(frozen=True)
class Job:
    engine: Engine
    tallies: dict[str, Tally]
    """By score."""
    sample: Sample
    donors: Donors
    n_classes: int
    """0 for regression."""
    n_jobs: int | None
    advance: Progress
    """It counts in features."""
