"""Notes, worded for their reader.

What was found is the same for all. What to do about it names Python options in the library and
flags in the command, and is left off the page, whose reader can pass neither. A plain string is a
note that has no advice.
"""

from collections.abc import Iterable
from enum import Enum
from typing import Self


class Topic(Enum):
    """What a note is about, for the code that must find it again."""

    SKILL = "the score is too poor or too good for the importances to be taken at their word"
    UNTESTED = "why some or all features have no interval"
    GAP = "which features differ between two results"
    OTHER = "anything else"


class Note(str):
    """A finding and its advice, as one string. An error's message may be one too.

    Args:
        finding: What was found, in sentences that name no option.
        advice: What to do about it.
        in_command: The same advice with flags, where `advice` names Python options.
        topic: What the note is about.
    """

    finding: str
    advice: str
    in_command: str
    topic: Topic

    def __new__(
        cls, finding: str, advice: str = "", in_command: str = "", topic: Topic = Topic.OTHER
    ) -> Self:
        note = super().__new__(cls, f"{finding} {advice}".strip())
        note.finding = finding
        note.advice = advice
        note.in_command = in_command or advice
        note.topic = topic
        return note

    def __reduce__(self) -> tuple[type[str], tuple[str]]:
        """Pickle as plain text, so that no user's pickle depends on this module.

        A result pickles its notes' parts itself. Any other note loses them on the way from a
        worker process, so make those that have advice or a topic in the caller's.
        """
        return str, (str(self),)


def as_note(text: str) -> Note:
    """Return the text as a note. A plain string becomes a finding without advice."""
    return text if isinstance(text, Note) else Note(text)


def for_command(text: str) -> Note:
    """Return the note with flags in place of Python options."""
    note = as_note(text)
    return Note(note.finding, note.in_command, topic=note.topic)


def on_topic(topic: Topic, notes: Iterable[str]) -> list[Note]:
    return [note for note in map(as_note, notes) if note.topic is topic]
