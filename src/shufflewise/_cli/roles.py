"""Which of a file's columns play which part, as the options name them."""

import csv
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any

from shufflewise._cli.request import Request
from shufflewise._files.header import find_column, matching_columns
from shufflewise._files.missing_codes import MissingCodes, as_number
from shufflewise._models import expected_by
from shufflewise._models.expected import Expected, name_key
from shufflewise._utils.errors import BadInput
from shufflewise._utils.wording import listed, quoted

LABELS = ("groups", "period", "asset", "order_by")


@dataclass(frozen=True)
class Roles:
    target: str
    labels: dict[str, Any]
    """By option. `within` is here too, though its column may also be a feature."""
    inputs: list[str]
    """What the model receives, unless it turns out to be an identifier."""
    is_chosen: bool
    """Whether the user or the model chose the inputs, so that none may be left out."""
    measured: list[str] | None
    """The inputs to shuffle alone. None for all that are in no group."""
    together: Any
    """This and `measured` call the inputs as `input_names` does."""


def assign_roles(request: Request, names: Sequence[str], model: Any) -> Roles:
    target = find_column(names, request.target, "--target")
    labels = {
        option: find_column(names, name, f"--{option.replace('_', '-')}")
        for option in (*LABELS, "within")
        if (name := getattr(request, option)) is not None
    }
    taken = {target, *(labels[option] for option in LABELS if option in labels)}
    asked, dropped = (
        columns_in(request.features, names, "--features"),
        columns_in(request.drop, names, "--drop"),
    )
    if clash := taken.intersection(asked) or {target}.intersection(labels.values()):
        raise BadInput(f"{listed(clash)} is the target or a label, so it cannot play another part.")
    inputs = [name for name in names if name in (asked or names) and name not in {*taken, *dropped}]
    if model is not None and asked:  # A model without names goes by their order.
        inputs.sort(key=asked.index)
    together = _together(request.together or [], names)
    grouped = {*chain(*together.values())} if isinstance(together, dict) else set()
    if outside := grouped.difference(inputs):
        raise BadInput(
            f"--together names {listed(sorted(outside))}, which is not among the features."
        )
    if model is None or not (expected := expected_by(model)).names:
        return Roles(target, labels, inputs, bool(asked), None, together)
    if request.no_header:
        require_count(expected, inputs)
        needed = inputs
    else:
        needed = _columns_named(expected.names, names)
    if target in needed:
        raise BadInput(f"The target {quoted(target)} is one of the model's inputs.")
    called = dict(zip(needed, input_names(expected, needed), strict=True))
    if isinstance(together, dict):
        together = {
            group: [called.get(name, name) for name in members]
            for group, members in together.items()
        }
    measured = [called[name] for name in needed if name in inputs and name not in grouped]
    return Roles(target, labels, needed, True, measured, together)


def _columns_named(trained: Sequence[str], names: Sequence[str]) -> list[str]:
    found = {name_key(name): name for name in names} | {name: name for name in names}
    return [
        found.get(name)
        or found.get(name_key(name))
        or find_column(names, name, "The model's input")
        for name in trained
    ]


def input_names(expected: Expected, columns: Sequence[str]) -> list[str]:
    """Return the model's own names for its columns, or the file's where it takes them as well."""
    if not expected.names:
        return list(columns)
    return [
        column if not expected.by_name and name_key(column) == name else name
        for column, name in zip(columns, expected.names, strict=True)
    ]


def require_count(expected: Expected, columns: Sequence[str]) -> None:
    if expected.n_inputs not in (0, len(columns)):
        raise BadInput(
            f"The model takes {expected.n_inputs} unnamed columns, but there are {len(columns)}. "
            "List them with --features."
        )


def columns_in(text: str | None, names: Sequence[str], option: str) -> list[str]:
    """Split a list of names at its commas, but for those inside quotes or inside one whole name."""
    if text is None:
        return []
    parts = [text] if text in names else next(csv.reader([text], skipinitialspace=True))
    return [find_column(names, part, option) for part in parts]


def _together(texts: Sequence[str], names: Sequence[str]) -> Any:
    if list(texts) == ["auto"]:
        return "auto"
    groups = {}
    for text in texts:
        name, _, members = text.partition("=")
        if not (name and members) or name in groups:
            raise BadInput(
                f"--together needs a new name and its columns, as NAME=A,B, not {quoted(text)}."
            )
        groups[name] = columns_in(members, names, "--together")
    return groups or None


def codes_by_column(request: Request, names: Sequence[str]) -> dict[str, MissingCodes]:
    """Read the values of --missing: VALUE for every column, or COL=VALUE for one.

    A bare 0 is for the features alone, since in a target or a label it is nearly always real.
    """
    others = (request.target, request.groups, request.period, request.asset, request.order_by)
    not_features = {names[j] for name in others if name for j in matching_columns(names, name)}
    codes: dict[str, list[str]] = {}
    for text in request.missing or []:
        name, _, value = text.rpartition("=")
        if name and (as_number(value) is not None or matching_columns(names, name)):
            columns = [find_column(names, name, "--missing")]
        else:
            is_zero = as_number(value := text) == 0
            columns = [name for name in names if not (is_zero and name in not_features)]
        for column in columns:
            codes.setdefault(column, []).append(value)
    return {name: MissingCodes(tuple(texts)) for name, texts in codes.items()}
