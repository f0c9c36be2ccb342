"""Numbers as people write them: with either decimal mark, grouped, or with a unit's sign.

A column has many cells but few shapes: "1.234,50 €" and "7.311,25 €" are both "9.999,99 €".
Each shape is understood once, and then all the cells are read in a few passes over their bytes.
"""

import re
from collections import Counter
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
import pyarrow

from shufflewise._files.missing_codes import NO_NUMBER
from shufflewise._files.sheets.strings import bytes_of, pieces, strings_from
from shufflewise._utils.arrays import Array

MARKS = (".", ",")
FEW_STRAYS = 0.1
"""A column with no greater share of words among its numbers holds numbers."""
MANY_NUMBERS = 20
"""With more different numbers than this, a column is too varied to be grades such as "3+"."""
NUMBERS_PER_WORD = 5
"""Placeholders among measurements are few: each comes with at least so many different numbers."""
GLANCE = 1000
"""So many rows usually show that a column is varied, which spares counting the rest."""

_CURRENCY = (
    r"[$¢-¥\u20a0-\u20c0֏؋৳฿៛﷼\uff04\uffe0\uffe1\uffe5\uffe6]|[A-Z]{1,2}\$"
    # Any other three letters may begin a code, such as "INV 1001".
    r"|USD|EUR|GBP|JPY|CNY|CHF|CAD|AUD|INR|SEK|NOK|DKK|PLN"
)
_SIGNS = rf"(?:[\s%]|{_CURRENCY})*+"
# Without a space before them, most letters belong to a code such as 860xx or 12B.
_UNIT = r"(?:(?<=\s)[^\W\d_]|°)[^\W\d_]{0,7}(?:/[^\W\d_]{1,3})?|[kcm]?[gm][²³]?|m?l|lbs?|kWh?"


def _grammar(mark: str) -> re.Pattern[str]:
    """Return the pattern of the shapes that are numbers under this decimal mark."""
    apart = rf"[{'.' if mark == ',' else ','}'\u2019\s]"
    in_thousands = rf"9[09]{{0,2}}(?:{apart}[09]{{3}})+"
    in_lakhs = rf"9[09]?(?:{apart}[09]{{2}})+{apart}[09]{{3}}"
    whole = rf"[09]++|{in_thousands}|{in_lakhs}"
    figures = rf"(?=[{mark}]?[09])(?:{whole})?(?:[{mark}][09]*+)?(?:[eE][-+]?[09]++)?"
    return re.compile(
        rf"{_SIGNS}(?P<opening>[-−+(]?){_SIGNS}(?P<figures>{figures}|(?i:inf(?:inity)?))"
        rf"{_SIGNS}(?P<closing>[-)]?){_SIGNS}(?P<unit>{_UNIT}|)\s*+"
    )


GRAMMARS = {mark: _grammar(mark) for mark in MARKS}
IS_NEGATIVE = {"": False, "+": False, "-": True, "−": True, "()": True}
"""By what opens and closes a number. Any other pair, such as "(-", makes it no number."""


@dataclass(frozen=True)
class Layout:
    """How the cells of one shape become bare numbers."""

    kept: bytes
    """For each byte of a cell, 1 if the bare number has it."""
    divisor: float
    """What the bare number is divided by, for a sign or a percentage that it does not show."""
    is_percent: bool
    unit: str
    currency: str


@lru_cache(2**14)
def _layout(shape: str, mark: str) -> Layout | None:
    """Return None unless the shape is that of a number with this decimal mark."""
    if not (found := GRAMMARS[mark].fullmatch(shape)):
        return None
    is_negative = IS_NEGATIVE.get(found["opening"] + found["closing"])
    is_percent = "%" in shape
    if is_negative is None or (is_percent and any(map(str.isalpha, found["figures"]))):
        return None
    has_minus = found["opening"] == "-"
    divisor = -1.0 if is_negative and not has_minus else 1.0
    marks: tuple[str, ...] = ("+", "-", mark)
    if is_percent:  # 12.5% is read as 125 / 1000, since 12.5 / 100 would be rounded twice.
        marks = ()
        divisor *= float(f"1e{2 + len(found['figures'].partition(mark)[2])}")
    places = {i for i in range(*found.span("figures")) if shape[i].isalnum() or shape[i] in marks}
    if has_minus:
        places.add(found.start("opening"))
    kept = b"".join(bytes([i in places]) * len(each.encode()) for i, each in enumerate(shape))
    currency = "".join(re.findall(_CURRENCY, shape))
    return Layout(kept, divisor, is_percent, found["unit"], currency)


def _shapes_of(cells: pyarrow.Array) -> pyarrow.Array:
    """Turn every digit into a 9, but for a zero that starts a run: 0,123 is never in thousands."""
    text, offsets = bytes_of(cells)
    is_digit = (text - ord("0")) < 10
    follows_digit = np.zeros(len(text) + 1, bool)
    follows_digit[1:] = is_digit
    follows_digit[offsets] = False
    is_digit &= follows_digit[:-1] | (text != ord("0"))
    return strings_from(np.maximum(text, is_digit * np.uint8(ord("9"))), offsets)


GAP_SHAPES = set(_shapes_of(pyarrow.array(NO_NUMBER, pyarrow.large_string())).to_pylist())


class Numerals:
    """A column of text, seen as numbers. `mark` is always a decimal mark."""

    def __init__(self, cells: pyarrow.ChunkedArray) -> None:
        self._cells = cells
        shapes = pyarrow.chunked_array([_shapes_of(each) for _, each in pieces(cells)], cells.type)
        encoded = shapes.dictionary_encode().combine_chunks()
        self._shapes: list[str] = encoded.dictionary.to_pylist()
        codes = encoded.indices.to_numpy()
        self._shape_of_row: Array = codes.astype(np.min_scalar_type(len(self._shapes)))
        self._sizes = np.bincount(codes, minlength=len(self._shapes))
        self._is_gap = np.array([each.strip().lower() in GAP_SHAPES for each in self._shapes], bool)
        layouts = {mark: [_layout(each, mark) for each in self._shapes] for mark in MARKS}
        self._unit = self._commonest_unit(layouts)
        self._layouts = {
            mark: [each if each and each.unit == self._unit else None for each in layouts[mark]]
            for mark in MARKS
        }
        self._is_number = {mark: np.array(self._layouts[mark], bool) for mark in MARKS}
        self._is_word = ~(self._is_gap | self._is_number["."] | self._is_number[","])

    def _commonest_unit(self, layouts: dict[str, list[Layout | None]]) -> str:
        sizes: Counter[str] = Counter({"": 0})
        for size, with_point, with_comma in zip(self._sizes, *layouts.values(), strict=True):
            if layout := with_point or with_comma:
                sizes[layout.unit] += size
        return sizes.most_common(1)[0][0]

    def _count(self, is_counted: Array) -> int:
        return int(self._sizes[is_counted].sum())

    def _distinct(self, is_counted: Array, n_rows: int | None = None) -> int:
        """Count the different cells of some shapes, in the first rows or in all."""
        return len(self._cells[:n_rows].filter(is_counted[self._shape_of_row[:n_rows]]).unique())

    def _first_row(self, is_wanted: Array) -> int | None:
        return int(is_wanted[self._shape_of_row].argmax()) if is_wanted.any() else None

    @cached_property
    def are_numbers(self) -> bool:
        """Numbers with some stray words are numbers. Grades like 0, 1, 2 and "3+" are not."""
        n_filled = self._count(~self._is_gap)
        n_numbers = max(map(self._count, self._is_number.values()))
        has_few_strays = n_filled - n_numbers <= FEW_STRAYS * n_filled
        if has_few_strays and not self._unit:
            return True
        if not n_numbers:
            return False
        n_words = 0 if has_few_strays else self._distinct(self._is_word)
        enough = max(MANY_NUMBERS, NUMBERS_PER_WORD * n_words)
        is_number = ~self._is_gap & ~self._is_word
        return any(self._distinct(is_number, n_rows) > enough for n_rows in (GLANCE, None))

    @property
    def mark(self) -> str | None:
        """The decimal mark that fits more of the cells, or None if both fit as many."""
        fitting = {mark: self._count(self._is_number[mark]) for mark in MARKS}
        return None if fitting["."] == fitting[","] else max(MARKS, key=fitting.__getitem__)

    @property
    def has_commas(self) -> bool:
        return any("," in shape for shape in self._shapes)

    @cached_property
    def is_zero_padded(self) -> bool:
        return any(re.fullmatch(r"0[09]+", shape.strip()) for shape in self._shapes)

    def first_doubtful(self) -> int | None:
        """Return a row that is a number under either mark, but not the same one."""
        pairs = zip(*self._layouts.values(), strict=True)
        return self._first_row(np.array([bool(a and b and a != b) for a, b in pairs], bool))

    def first_stray(self, mark: str) -> int | None:
        return self._first_row(~self._is_number[mark] & ~self._is_gap)

    def first_interruption(self) -> int | None:
        """Return the first word, if the column holds numbers or at least starts with them."""
        word = self._first_row(self._is_word)
        if word is None or (number := self._first_row(~self._is_word & ~self._is_gap)) is None:
            return None
        return word if number < word or self.are_numbers else None

    def is_word(self, row: int) -> bool:
        return bool(self._is_word[self._shape_of_row[row]])

    def is_gap(self, row: int) -> bool:
        return bool(self._is_gap[self._shape_of_row[row]])

    def first_without_percent(self, mark: str, numbers: Array) -> int | None:
        """Return a row that has no percent sign while others do, and is too large for a share."""
        has_sign = np.array([bool(each and each.is_percent) for each in self._layouts[mark]], bool)
        if not has_sign.any():
            return None
        is_bare = ~has_sign[self._shape_of_row] & (abs(numbers) > 1)
        return int(is_bare.argmax()) if is_bare.any() else None

    def first_in_other_currency(self, mark: str) -> int | None:
        """Return a row whose currency is not the first one's, such as 50¢ below $1.20."""
        currencies = [each.currency if each else "" for each in self._layouts[mark]]
        first = next(filter(None, currencies), "")
        return self._first_row(np.array([each not in ("", first) for each in currencies], bool))

    def read(self, mark: str) -> Array:
        """Return the numbers, with NaN for gaps and strays."""
        numbers = np.empty(len(self._cells))
        for rows, cells in pieces(self._cells):
            bare = self._bare(cells, self._shape_of_row[rows], mark)
            numbers[rows] = bare.cast(pyarrow.float64()).to_numpy(zero_copy_only=False)
        divisors = np.array([each.divisor if each else 1.0 for each in self._layouts[mark]])
        if (divisors != 1).any():
            numbers /= divisors.take(self._shape_of_row)
        return numbers

    def _bare(self, cells: pyarrow.Array, shapes: Array, mark: str) -> pyarrow.Array:
        """Return cells of these shapes as Arrow can cast them, or as null if they are no number."""
        layouts = self._layouts[mark]
        text, offsets = bytes_of(cells)
        if any(0 in each.kept for each in layouts if each):
            kept = [
                each.kept if each else bytes(len(shape.encode()))
                for each, shape in zip(layouts, self._shapes, strict=True)
            ]
            is_kept, _ = bytes_of(pyarrow.array(kept, pyarrow.large_binary()).take(shapes))
            text = text.compress(is_kept.view(bool))
            offsets = np.append(0, np.take([each.count(1) for each in kept], shapes).cumsum())
        if mark == ",":
            text = text + (text == ord(",")) * np.uint8(ord(".") - ord(","))
        is_number = self._is_number[mark]
        return strings_from(text, offsets, None if is_number.all() else is_number[shapes])
