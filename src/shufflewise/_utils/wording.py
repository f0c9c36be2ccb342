"""Names, lists and counts as messages show them."""

from collections.abc import Iterable
from difflib import get_close_matches


def quoted(value: object) -> str:
    """Show a name or label as the user would type it."""
    return f'"{value}"' if isinstance(value, str) else str(value)


def printable(text: object) -> str:
    """Spell out control characters, so that a name cannot move the cursor or break the line."""
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in str(text))


def listed(values: Iterable[object], most: int = 8) -> str:
    """Quote the first few values, and count the rest."""
    names = [quoted(value) for value in values]
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more


def counted(count: int, noun: str) -> str:
    """Return "1 row" or "1,200 rows"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def untargeted(n_rows: int) -> list[str]:
    """Return the note on rows without a target, if there are any."""
    return [f"Left out for having no target: {counted(n_rows, 'row')}."] if n_rows else []


def suggestion(wanted: object, known: Iterable[object]) -> str:
    """Return a sentence that offers the nearest known name, or else the first few."""
    by_text = {str(name).casefold(): name for name in known}
    if close := get_close_matches(str(wanted).casefold(), by_text, n=1):
        return f"Did you mean {quoted(by_text[close[0]])}?"
    return f"Choose from {listed(by_text.values())}."
