"""The part of Universal Binary JSON that XGBoost writes. It reads far faster than its JSON."""

from typing import Any

import numpy as np

NUMBER_TYPES = {"i": "i1", "U": "u1", "I": "i2", "l": "i4", "L": "i8", "d": "f4", "D": "f8"}
NUMBERS = {ord(marker): np.dtype(f">{name}") for marker, name in NUMBER_TYPES.items()}
CONSTANTS = {ord("T"): True, ord("F"): False, ord("Z"): None}
OBJECT, OBJECT_END, ARRAY, TYPED, STRING = b"{}[$S"
"""The bytes that mark each kind of value."""


def loads(data: bytes) -> Any:
    return _value(data, 0)[0]


def _value(data: bytes, at: int) -> tuple[Any, int]:
    """Return the value that starts at a position, and the position after it.

    An array is written `[#` and its length, or `[$`, the type of its numbers, `#` and its length.
    """
    marker = data[at]
    at += 1
    if marker == ARRAY and data[at] == TYPED:
        dtype = NUMBERS[data[at + 1]]
        count, at = _length(data, at + 3)
        return np.frombuffer(data, dtype, count, at), at + count * dtype.itemsize
    if marker == ARRAY:
        count, at = _length(data, at + 1)
        items = []
        for _ in range(count):
            item, at = _value(data, at)
            items.append(item)
        return items, at
    if marker == OBJECT:
        members = {}
        while data[at] != OBJECT_END:
            key, at = _text(data, at)
            members[key], at = _value(data, at)
        return members, at + 1
    if marker == STRING:
        return _text(data, at)
    if marker in CONSTANTS:
        return CONSTANTS[marker], at
    return np.frombuffer(data, NUMBERS[marker], 1, at).item(), at + NUMBERS[marker].itemsize


def _length(data: bytes, at: int) -> tuple[int, int]:
    end = at + 1 + NUMBERS[data[at]].itemsize
    return int.from_bytes(data[at + 1 : end]), end


def _text(data: bytes, at: int) -> tuple[str, int]:
    size, at = _length(data, at)
    return data[at : at + size].decode(), at + size
