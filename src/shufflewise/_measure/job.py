"""What every way of finding drops works with."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from shufflewise._data.sample import Sample
from shufflewise._engines.base import Engine
from shufflewise._measure.tallies.base import Tally


def unheard(share: float) -> None:
    """Progress that nobody follows."""


@dataclass(frozen=True)
class Job:
    engine: Engine
    tallies: dict[str, Tally]
    sample: Sample
    n_jobs: int | None = 1
    advance: Callable[[float], object] = unheard
    """Hears what share of the work is newly done."""

    def part(self, share: float) -> "Job":
        """Return the job for a share of the work."""
        return replace(self, advance=lambda done: self.advance(share * done))
