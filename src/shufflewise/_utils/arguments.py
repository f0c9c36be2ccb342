"""Checks of what the caller passes or has installed."""

from importlib import import_module
from numbers import Integral
from types import ModuleType
from typing import TypeGuard

from shufflewise._utils.errors import BadInput, MissingExtra
from shufflewise._utils.wording import quoted


def require_whole(argument: str, value: object, least: int) -> None:
    if not (is_whole(value) and value >= least):
        raise BadInput(f"{argument} must be a whole number from {least}, not {quoted(value)}.")


def is_whole(value: object) -> TypeGuard[int]:
    """Return whether this is an integer, Python's or NumPy's, and not a boolean."""
    return isinstance(value, Integral) and not isinstance(value, bool)


def import_extra(module: str, extra: str) -> ModuleType:
    """Import an optional package, or say which extra of ours brings it."""
    try:
        return import_module(module)
    except ImportError as error:
        raise MissingExtra(
            f"This needs the extra {quoted(extra)}, shufflewise[{extra}]. "
            f'In a copy of the project, run: pip install ".[{extra}]"'
        ) from error
