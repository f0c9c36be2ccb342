"""Which files of a folder make up its table, and whether they agree."""

import glob
from pathlib import Path
from typing import Any, TypeAlias

import pyarrow
from pyarrow import parquet, types

from shufflewise._files.sheets import PARQUET
from shufflewise._utils.arguments import import_extra
from shufflewise._utils.errors import BadInput
from shufflewise._utils.wording import listed, quoted

DaskFrame: TypeAlias = Any
"""Dask is optional, so its own class cannot be named."""


def open_folder(folder: Path) -> tuple[DaskFrame, list[str]]:
    """Return a Dask frame, and its columns that are text from names such as year=2023."""
    dask = import_extra("dask.dataframe", "dask")
    folder = folder.resolve()
    files = sorted(path for path in folder.rglob("*") if _is_part(path, folder))
    if not files:
        raise BadInput(f"{folder.name} holds no Parquet files.")
    stored = _stored_columns(files)
    names = (name for path in files for name in path.relative_to(folder).parent.parts)
    keys = list(dict.fromkeys(name.partition("=")[0] for name in names if "=" in name))
    keys = [key for key in keys if key not in stored]
    schema = pyarrow.schema([(key, pyarrow.string()) for key in keys])
    frame = dask.read_parquet(
        [glob.escape(str(path)) for path in files],
        index=False,
        parquet_file_extension=None,
        dataset={"partitioning": {"flavor": "hive", "schema": schema}},
    )
    return frame[[*stored, *keys]], keys


def _is_part(path: Path, folder: Path) -> bool:
    """Whether a file is Parquet. Spark and macOS start their own files with _ or a dot."""
    is_hidden = any(name[0] in "._" for name in path.relative_to(folder).parts)
    if is_hidden or not path.is_file():
        return False
    with path.open("rb") as file:  # Hive gives its files no suffix.
        return path.suffix.lower() in (*PARQUET, ".parq") or file.read(4) == b"PAR1"


def _stored_columns(files: list[Path]) -> list[str]:
    """Return the columns that all files share, or name a file at fault, as Dask would not."""
    first = _kinds(files[0])
    for path in files[1:]:
        kinds = _kinds(path)
        if differing := first.keys() ^ kinds.keys():
            raise BadInput(
                f"The columns of {files[0].name} and {path.name} differ in "
                f"{listed(sorted(differing))}."
            )
        for name, kind in kinds.items():
            if {kind, first[name]} == {"text", "numbers"}:
                raise BadInput(
                    f"Column {quoted(name)} holds {first[name]} in {files[0].name}, but {kind} in "
                    f"{path.name}."
                )
    return list(first)


def _kinds(path: Path) -> dict[str, str]:
    try:
        schema = parquet.read_schema(path)
    except (ValueError, OSError) as error:
        raise BadInput(f"{path} cannot be read: {error}") from error
    return {each.name: _kind(each.type) for each in schema if not each.name.startswith("__")}


def _kind(stored: pyarrow.DataType) -> str:
    if types.is_string(stored) or types.is_large_string(stored):
        return "text"
    return "numbers" if types.is_integer(stored) or types.is_floating(stored) else "other"
