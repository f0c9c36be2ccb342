"""The library's errors name Python options. The command's user knows them as flags."""

import re

from shufflewise._utils.notes import Note, for_command

AS_FLAGS = {
    r'(?<![\w"])(engine|horizon|method|scoring|threshold)=(?=["\d])': r"--\1 ",
    r'(?<![\w"])n_repeats(?![\w"])': "--repeats",
    r"^max_features=": "--max-features ",
    r"^sample_weight (?=must|is)": "--weight ",
    r"\bPass (asset|horizon)\b": r"Pass --\1",
    r"\bwith period or within\b": "with --period or --within",
    r"\(within, period\)": "(--within, --period)",
    r"\b(engine|threshold) must be\b": r"--\1 must be",
    r'groups="query", or period="date"': "--groups COL, or --period COL",
    r"None \(the mean\)": '"mean"',
    r"\bWalkForward with a larger min_train\b": "a larger --min-train",
    r"^cv cannot split these rows: ": "",
}
"""A name in quotes is the user's own, such as a column's, and is left alone."""


def with_flags(error: Exception) -> str:
    """Return an error's message for the command. One that is a `Note` brings its own wording."""
    if error.args and isinstance(error.args[0], Note):
        return for_command(error.args[0])
    message = str(error)
    for option, flag in AS_FLAGS.items():
        message = re.sub(option, flag, message)
    return message
