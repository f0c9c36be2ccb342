"""Writing a file whole or not at all."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from shutil import copymode
from tempfile import TemporaryDirectory

from shufflewise._errors import BadInput


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a draft to write. It takes the place of `path` only if the block succeeds."""
    if path.exists() and not path.is_file():
        raise BadInput(f"{path} cannot be written: it is not an ordinary file.")
    final = path.resolve()
    try:
        folder = TemporaryDirectory(dir=final.parent, prefix=".shufflewise-")
    except OSError as error:
        raise type(error)(f"{path} cannot be written: {error.strerror}.") from None
    with folder:
        draft = Path(folder.name, f"draft{path.suffix}")
        yield draft
        if final.exists():
            copymode(final, draft)
        draft.replace(final)
