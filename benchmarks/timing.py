"""Timing, and the rows of the table."""

import os
import statistics
import time
from contextlib import contextmanager
from dataclasses import dataclass

import pyarrow


@dataclass(frozen=True)
class Row:
    job: str
    figures: str
    value: float
    unit: str = "×"
    at_least: float | None = None
    at_most: float | None = None

    @property
    def is_met(self):
        return (self.at_least or 0) <= self.value <= (self.at_most or self.value)

    def __str__(self):
        target = (
            f"≥ {self.at_least:g}"
            if self.at_least
            else f"≤ {self.at_most:g}"
            if self.at_most
            else ""
        )
        value = f"{self.value:,.0f}" if self.value >= 10 else f"{self.value:.2f}"
        return (
            f"| {self.job} | {self.figures} | {value}{self.unit} | "
            f"{target}{'' if self.is_met else ', missed'} |"
        )


def once(work):
    start = time.perf_counter()
    result = work()
    return time.perf_counter() - start, result


def warm(work, runs=7, patience=10):
    """Return the median time after a first run, and the result. A slow job gets fewer runs."""
    first, result = once(work)
    count = max(1, min(runs, int(patience / first)))
    return statistics.median(once(work)[0] for _ in range(count)), result


def versus(ours, theirs):
    return f"{ours:.3g} s against {theirs:.3g} s"


@contextmanager
def cores(count):
    """Hold every library to so many cores, including those that ignore OMP_NUM_THREADS."""
    can_pin = hasattr(os, "sched_getaffinity")
    before, allowed = os.environ["OMP_NUM_THREADS"], can_pin and os.sched_getaffinity(0)
    os.environ["OMP_NUM_THREADS"] = str(count)
    pyarrow.set_cpu_count(count)  # It reads the variable only once, when it is first used.
    if can_pin:
        os.sched_setaffinity(0, sorted(allowed)[:count])
    try:
        yield
    finally:
        os.environ["OMP_NUM_THREADS"] = before
        pyarrow.set_cpu_count(int(before))
        if can_pin:
            os.sched_setaffinity(0, allowed)
