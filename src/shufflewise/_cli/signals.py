"""Ctrl-C, and other requests to stop."""

import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Timer
from typing import NoReturn

STOPS = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]
SIGNALLED = 128
"""By custom, the exit code is this plus the signal's number."""
RETRY_SECONDS = 0.05
"""Long enough for a destructor to end, and too short to notice."""


@contextmanager
def stoppable() -> Iterator[None]:
    """On a signal, unwind so that everything is cleaned up, and exit with that signal's code.

    The signal is remembered, since a library may turn the interrupt into any other error.
    """
    received: list[int] = []

    def interrupt(number: int, _frame: object) -> NoReturn:
        received.append(number)
        raise KeyboardInterrupt

    def on_lost_error(lost: "sys.UnraisableHookArgs") -> None:
        """An interrupt that lands in a destructor or a callback is dropped, so send it again."""
        if lost.exc_type is KeyboardInterrupt and received:
            retry = Timer(RETRY_SECONDS, signal.raise_signal, received[:1])
            retry.daemon = True
            retry.start()
        else:
            usual_hook(lost)

    # A signal that is ignored, as under nohup, stays so.
    heard = [number for number in STOPS if signal.getsignal(number) != signal.SIG_IGN]
    usual_handlers = {number: signal.signal(number, interrupt) for number in heard}
    usual_hook = sys.unraisablehook
    sys.unraisablehook = on_lost_error
    try:
        yield
    finally:
        sys.unraisablehook = usual_hook
        for number, handler in usual_handlers.items():
            signal.signal(number, handler)
        if received:
            sys.exit(SIGNALLED + received[0])
