"""From a file's bytes to text."""

import codecs
import gzip
from dataclasses import dataclass
from pathlib import Path

from bs4 import UnicodeDammit

from shufflewise._files.sheets.sheet import refuse_large
from shufflewise._utils.errors import BadInput
from shufflewise._utils.wording import quoted

USUAL = ("utf-8", "utf-16le", "utf-16be", "cp1252")
FIRST_CHARACTERS = 100
"""A file that is not text has zero bytes among so many."""
BYTES_AT_ONCE = 2**20
"""A packed file is measured in pieces, so that one too large is never held."""
BYTE_ORDER_MARK = "\ufeff"


@dataclass(frozen=True)
class Text:
    utf8: bytes
    encoding: str
    """The one that the file had, in which a copy of it can be written."""
    is_guessed: bool = False
    """Nearly any bytes are valid cp1252, so it may really be in another."""


def decode(path: Path, encoding: str | None) -> Text:
    """Go by `encoding`, or a byte order mark, or else UTF-8 or cp1252 if every byte fits."""
    raw = _unpacked(path)
    if encoding is not None:
        return _as_named(raw, encoding, path)
    found = UnicodeDammit(raw, user_encodings=["utf-8", "cp1252"])
    text = found.unicode_markup or ""
    name = found.original_encoding
    if "\0" in text[:FIRST_CHARACTERS]:
        raise BadInput(
            f"{path.name} is not text: it has a zero byte (NUL) near its start. Remove that, or "
            "save it as CSV UTF-8. For UTF-16 without a mark, pass --encoding utf-16le."
        )
    if text and (name not in USUAL or found.contains_replacement_characters):
        raise BadInput(
            f"{path.name} is not text in UTF-8, UTF-16 or Windows-1252. Name its encoding with "
            "--encoding, or save it as CSV UTF-8."
        )
    if name == "utf-8":
        is_marked = raw.startswith(codecs.BOM_UTF8)
        return Text(raw.removeprefix(codecs.BOM_UTF8), "utf-8-sig" if is_marked else "utf-8")
    return Text(text.encode(), "cp1252" if name == "cp1252" else "utf-16", name == "cp1252")


def _unpacked(path: Path) -> bytes:
    if path.suffix.lower() != ".gz":
        return path.read_bytes()
    with gzip.open(path) as packed:
        while packed.read(BYTES_AT_ONCE):
            refuse_large(packed.tell())
    return gzip.decompress(path.read_bytes())


def _as_named(raw: bytes, encoding: str, path: Path) -> Text:
    try:
        return Text(raw.decode(encoding).removeprefix(BYTE_ORDER_MARK).encode(), encoding)
    except LookupError:
        raise BadInput(
            f"--encoding: {quoted(encoding)} is not the name of one, such as gbk, shift-jis or "
            "cp1251."
        ) from None
    except UnicodeError as error:
        raise BadInput(f"{path.name} is not in the --encoding {encoding}: {error}.") from None
