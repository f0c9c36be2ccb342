"""Which of a file's columns play which part, as the options name them."""

import csv
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import Literal, TypeAlias

from shufflewise._cli.request import Request, flag_of
from shufflewise._cli.saved_models.model import SavedModel
from shufflewise._files.header import find_column, matching_columns
from shufflewise._files.missing_codes import MissingCodes, as_number
from shufflewise._models.expected import name_key
from shufflewise._utils.errors import BadInput
from shufflewise._utils.wording import listed, quoted

LABELS = ("groups", "period", "asset", "order_by", "weight")
"""The options whose column is no feature. Those of `within` and `by` may be."""

Together: TypeAlias = dict[str, list[str]] | Literal["auto"] | None


@dataclass(frozen=True)
class Roles:
    """Columns by their names in the file, but for `together` and `measured`."""

    target: str
    labels: dict[str, str]
    """By option."""
    inputs: dict[str, str]
    """What the model receives, unless it is an identifier, with the name that it gets it under."""
    categorical: list[str]
    is_chosen: bool
    """Whether the user or the model chose the inputs, so that none may be left out."""
    together: Together
    """The inputs to shuffle as one, by the model's names."""
    measured: list[str] | None = None
    """The inputs to shuffle alone, by the model's names. None for all that are not together."""


def assign_roles(request: Request, names: Sequence[str], model: SavedModel | None) -> Roles:
    target = find_column(names, request.target, "--target")
    labels = {
        option: find_column(names, getattr(request, option), flag_of(option))
        for option in (*LABELS, "within", "by")
        if getattr(request, option) is not None
    }
    asked = _columns_in(request.features, names, "--features")
    dropped = _columns_in(request.drop, names, "--drop")
    taken = {target, *(labels[option] for option in LABELS if option in labels)}
    not_by = (name for option, name in labels.items() if option != "by")
    if clash := taken.intersection(asked) or {target}.intersection(not_by):
        raise BadInput(f"{listed(clash)} is the target or a label, so it cannot play another part.")
    inputs = [name for name in names if name in (asked or names) and name not in {*taken, *dropped}]
    if model and asked:  # A model without names goes by their order.
        inputs.sort(key=asked.index)
    together = _together(request.together or [], names)
    if outside := sorted(members_of(together).difference(inputs)):
        raise BadInput(f"--together names {listed(outside)}, which is not among the features.")
    categorical = _columns_in(request.categorical, names, "--categorical")
    called = {name: name for name in inputs}
    roles = Roles(target, labels, called, categorical, bool(asked), together)
    if model is None or not model.expected.names:
        return roles
    if request.no_header:
        model.require_count(inputs)
    needed = inputs if request.no_header else _columns_named(model.expected.names, names)
    return _with_inputs(roles, model.names_for(needed))


def _with_inputs(roles: Roles, called: dict[str, str]) -> Roles:
    """Give the model all the inputs that it names. The options then only say what to measure."""
    if roles.target in called:
        raise BadInput(f"The target {quoted(roles.target)} is one of the model's inputs.")
    alone = roles.inputs.keys() - members_of(roles.together)
    measured = [called[name] for name in called if name in alone]
    together = roles.together
    if isinstance(together, dict):
        together = {key: [called.get(name, name) for name in together[key]] for key in together}
    return replace(roles, inputs=called, is_chosen=True, together=together, measured=measured)


def members_of(together: Together) -> set[str]:
    """Return the columns that --together names."""
    return set(chain(*together.values())) if isinstance(together, dict) else set()


def _columns_named(trained: Sequence[str], names: Sequence[str]) -> list[str]:
    """Return the file's column for each name that a model was trained with."""
    found = {name_key(name): name for name in names} | {name: name for name in names}
    return [
        found.get(name)
        or found.get(name_key(name))
        or find_column(names, name, "The model's input")
        for name in trained
    ]


def _columns_in(text: str | None, names: Sequence[str], option: str) -> list[str]:
    """Split a list of names at its commas, but for those inside quotes or inside one whole name."""
    if text is None:
        return []
    parts = [text] if text in names else next(csv.reader([text], skipinitialspace=True))
    return [find_column(names, part, option) for part in parts]


def _together(texts: Sequence[str], names: Sequence[str]) -> Together:
    if list(texts) == ["auto"]:
        return "auto"
    features = {}
    for text in texts:
        name, _, members = text.partition("=")
        if not (name and members) or name in features:
            raise BadInput(
                f"--together needs a new name and its columns, as NAME=A,B, not {quoted(text)}."
            )
        features[name] = _columns_in(members, names, "--together")
    return features or None


def codes_by_column(request: Request, names: Sequence[str]) -> dict[str, MissingCodes]:
    """Read the values of --missing: VALUE for every column, or COL=VALUE for one.

    A bare 0 is for the features alone, since in a target or a label it is nearly always real.
    """
    others = [getattr(request, option) for option in ("target", *LABELS)]
    not_features = {names[j] for name in others if name for j in matching_columns(names, name)}
    codes: dict[str, list[str]] = {}
    for text in request.missing or []:
        name, _, value = text.rpartition("=")
        if name and (as_number(value) is not None or matching_columns(names, name)):
            columns = [find_column(names, name, "--missing")]
        else:
            value = text
            is_zero = as_number(value) == 0
            columns = [name for name in names if not (is_zero and name in not_features)]
        for column in columns:
            codes.setdefault(column, []).append(value)
    return {name: MissingCodes(tuple(texts)) for name, texts in codes.items()}
