"""A result's pickled state, and the upgrade of one from release 0.1.0.

The state holds none of our private classes, so that moving them breaks no user's pickle.
"""

import re
from typing import Any

from shufflewise._inference.errors import Errors
from shufflewise._utils.notes import Note, Topic, as_note

OLD_SKILL_NOTE = re.compile(r"By .* the model is no better|The score is near perfect|An IC of ")
OLD_ADVICE = re.compile(r"(\. To shuffle them together,| unless you) pass (?P<option>\S+\w\"?).*")
"""How the notes of release 0.1.0 end, where they name an option."""
CHANCE = {"ic": 0.0, "pearson_ic": 0.0, "r2": 0.0, "roc_auc": 0.5, "roc_auc_ovr": 0.5}
"""What a model without features scores whatever the data. Release 0.1.0 did not record that."""


def to_state(fields: dict[str, Any]) -> dict[str, Any]:
    """Return a result's fields with its notes and errors as plain dicts."""
    notes = [*map(note_to_state, fields["notes"])]
    errors = fields["_errors"]
    return fields | {"notes": notes, "_errors": errors and vars(errors)}


def from_state(state: dict[str, Any]) -> dict[str, Any]:
    """Return a result's fields. Those that an old state lacks take the class's defaults."""
    errors = state["_errors"]
    if isinstance(errors, dict):  # Release 0.1.0 pickled the object itself.
        errors = Errors(**errors)
    if "_gains" not in state and state["scoring"] in CHANCE:
        state = state | {"_gains": state["baseline_by_split"].to_numpy() - CHANCE[state["scoring"]]}
    return state | {"notes": [note_from_state(each) for each in state["notes"]], "_errors": errors}


def note_to_state(text: str) -> dict[str, Any]:
    note = as_note(text)
    return vars(note) | {"topic": note.topic.name}


def note_from_state(state: dict[str, Any] | str) -> Note:
    """Release 0.1.0 kept only a note's text, so its topic and advice are read from that."""
    if isinstance(state, dict):
        return Note(state["finding"], state["advice"], state["in_command"], Topic[state["topic"]])
    if advice := OLD_ADVICE.search(state):
        return Note(f"{state[: advice.start()]}.", f"To change that, pass {advice['option']}.")
    return Note(state, topic=Topic.SKILL if OLD_SKILL_NOTE.match(state) else Topic.OTHER)
