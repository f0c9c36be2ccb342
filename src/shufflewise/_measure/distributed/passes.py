"""A pass over the partitions: the same work on each, and the results joined."""

import sys
import warnings
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from shufflewise._measure.job import unheard
from shufflewise._utils.arrays import cut
from shufflewise._utils.threads import stoppable

T = TypeVar("T")
FAN_IN = 4
"""Results that are joined at once, so that a worker never holds many."""


def pass_over(
    parts: Sequence[Any],
    work: Callable[..., T],
    join: Callable[[list[T]], T],
    shared: Any,
    advance: Callable[[float], object] = unheard,
) -> T:
    """Call `work(partition, its number, shared)`. Each worker receives `shared` once.

    Results are joined a few at a time, in an order that does not depend on who finishes first.
    """
    delayed = sys.modules["dask"].delayed
    shared = delayed(shared, traverse=False)
    with stoppable(work) as task, warnings.catch_warnings():
        tasks = steps = [delayed(task)(part, i, shared) for i, part in enumerate(parts)]
        while len(tasks) > 1 or tasks is steps:  # Even a lone result is joined.
            tasks = [delayed(join)(tasks[some]) for some in cut(len(tasks), FAN_IN)]
        warnings.filterwarnings("ignore", "Sending large graph")  # That is `shared`.
        result: T = _compute(tasks[0], steps, lambda: advance(1 / len(steps)))
    return result


def _compute(last: Any, steps: list[Any], on_step: Callable[[], object]) -> Any:
    """Return the result of `last`, and report each of the `steps` that lead to it."""
    from dask.base import get_scheduler
    from dask.callbacks import Callback

    client: Any = getattr(get_scheduler(), "__self__", None)
    if not hasattr(client, "submit"):
        keys = {step.key for step in steps}
        ours = Callback(posttask=lambda key, *_: key in keys and on_step())
        return last.compute(callbacks=[*Callback.active, ours._callback])
    futures = client.compute([*steps, last])
    try:
        # A step's future is let go when it is done, so that its result can be freed once joined.
        for future in sys.modules["distributed"].as_completed(futures[:-1], loop=client.loop):
            if future.status != "finished":
                break
            future.release()
            on_step()
        return futures[-1].result()
    finally:
        for future in futures:  # After an error or an interrupt, this stops the rest.
            future.release()
