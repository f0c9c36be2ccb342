"""Writing a file whole or not at all."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from shutil import copymode
from tempfile import TemporaryDirectory

from shufflewise._utils.errors import BadInput


def require_writable(path: Path) -> None:
    """Refuse a path now, where `replacing` would fail on it after the work."""
    try:
        _draft_folder(path).cleanup()
    except OSError as error:
        raise BadInput(str(error)) from None


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a draft to write. It takes the place of `path` only if the block succeeds."""
    final = path.resolve()
    with _draft_folder(path) as folder:
        draft = Path(folder, f"draft{path.suffix}")
        yield draft
        if final.exists():
            copymode(final, draft)
        draft.replace(final)


def _draft_folder(path: Path) -> TemporaryDirectory[str]:
    """Make a folder beside the file: only a move within one file system is all or nothing."""
    if path.exists() and not path.is_file():
        raise BadInput(f"{path} cannot be written: it is not an ordinary file.")
    try:
        return TemporaryDirectory(dir=path.resolve().parent, prefix=".shufflewise-")
    except OSError as error:
        raise type(error)(f"{path} cannot be written: {error.strerror}.") from None
