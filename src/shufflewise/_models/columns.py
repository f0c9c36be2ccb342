"""A table's columns, put as a fitted model was trained on them."""

from collections.abc import Hashable

from shufflewise._common import listed
from shufflewise._errors import BadInput
from shufflewise._models.expected import Expected, name_key
from shufflewise._table import Table


def was_trained_without(expected: Expected, column: Hashable) -> bool:
    return bool(expected.names) and name_key(column) not in map(name_key, expected.names)


def as_trained(expected: Expected, table: Table, labels: tuple[int, ...]) -> Table:
    """Return the columns that the model was trained on, in their order then.

    A model that goes by position would otherwise answer for swapped columns without a word.
    """
    wanted = [name_key(name) for name in expected.names]
    if wanted and table.has_names:
        table = table.without([j for j in labels if name_key(table.names[j]) not in wanted])
    elif expected.n_inputs != len(table.names):
        table = table.without(labels)
    position = {name_key(name): j for j, name in enumerate(table.names)}
    if len(wanted) == len(table.names) and sorted(wanted) == sorted(position):
        return table.select([position[name] for name in wanted])
    lacking = [name for name in wanted if name not in position]
    is_named = table.has_names and all(isinstance(name, str) for name in table.names)
    if lacking and is_named and not expected.by_name:
        raise BadInput(f"X lacks {listed(lacking)}, which the model was trained on.")
    return table
