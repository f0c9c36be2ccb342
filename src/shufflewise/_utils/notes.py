"""A note is a string to its reader, and has a kind for the code that must find it again."""

from collections.abc import Iterable
from enum import Enum
from typing import Self


class Kind(Enum):
    SKILL = "the score is too poor or too good for the importances to be taken at their word"
    UNTESTED = "why some or all features have no interval"


class Note(str):
    kind: Kind

    @classmethod
    def of(cls, kind: Kind, text: str) -> Self:
        note = cls(text)
        note.kind = kind
        return note


def of_kind(kind: Kind, notes: Iterable[str]) -> list[str]:
    return [note for note in notes if isinstance(note, Note) and note.kind is kind]
