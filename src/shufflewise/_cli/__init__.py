"""The `shufflewise` command. Results go to stdout, and everything else to stderr."""

import os
import sys
import warnings

from shufflewise._cli.flags import with_flags
from shufflewise._cli.signals import stoppable
from shufflewise._utils.errors import BadInput, BadType, MissingExtra
from shufflewise._utils.wording import printable

BAD_INPUT = 2
"""The exit code that Typer also gives for bad options."""
FAULT = 1
"""The exit code for any other failure."""


def main() -> None:
    try:
        with stoppable():
            _run()
    except (BadInput, BadType, MissingExtra) as error:
        say(f"Error: {_first_line(with_flags(error))}")
        sys.exit(BAD_INPUT)
    except Exception as error:
        if os.environ.get("SHUFFLEWISE_TRACEBACK"):
            raise
        say(f"Error: {type(error).__name__}: {_first_line(error)}")
        say("Set SHUFFLEWISE_TRACEBACK=1 to see where it happened.")
        sys.exit(FAULT)


def _run() -> None:
    from shufflewise._cli.commands import app

    warnings.showwarning = lambda message, *_, **__: say(f"Warning: {_first_line(message)}")
    warnings.filterwarnings("default", "Text that a spreadsheet")
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    app(prog_name="shufflewise")


def _first_line(message: object) -> str:
    return (str(message).strip() or type(message).__name__).splitlines()[0]


def say(message: str) -> None:
    """Tell the user something that is no part of the result."""
    print(printable(message), file=sys.stderr)
