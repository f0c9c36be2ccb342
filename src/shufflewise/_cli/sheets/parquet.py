"""Parquet files."""

import glob
from pathlib import Path

import duckdb

from shufflewise._cli.sheets.sheet import MOST_BYTES, Sheet, refuse_large


def open_parquet(db: duckdb.DuckDBPyConnection, path: Path) -> Sheet:
    pattern = glob.escape(str(path.resolve()))
    sizes = "SELECT sum(greatest(total_uncompressed_size, 4 * num_values)) FROM parquet_metadata(?)"
    refuse_large(db.execute(sizes, [pattern]).fetchall()[0][0] or 0, MOST_BYTES)
    stored = db.read_parquet(pattern, hive_partitioning=False)
    stored.project(", ".join(f"#{j + 1} AS c{j}" for j in range(len(stored.columns)))).create(
        "cells"
    )
    return Sheet(db, stored.columns, "Parquet", lambda row: f"row {row + 1}")
