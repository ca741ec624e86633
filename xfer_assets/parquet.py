"""Validated Parquet files that carry the format version."""

import re
from collections.abc import Iterable
from itertools import chain
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow
import pyarrow.parquet

from xfer_assets.atomic import replacing
from xfer_assets.schemas import Table
from xfer_assets.store import FORMAT_VERSION, require_known_format

_VERSION_KEY = b"xfer_format_version"


def _validated(table: pd.DataFrame, schema: type[Table]) -> pyarrow.Table:
    rules = schema.to_schema()
    columns = [name for pattern in rules.columns for name in table.columns if re.fullmatch(pattern, name)]
    arrow = pyarrow.Table.from_pandas(rules.validate(table[columns].reset_index(drop=True)), preserve_index=False)
    # Text columns that are empty or all null would otherwise be stored without a type.
    fields = [field.with_type(pyarrow.string()) if field.type == pyarrow.null() else field for field in arrow.schema]
    return arrow.cast(pyarrow.schema(fields, {_VERSION_KEY: str(FORMAT_VERSION)}))


def write_parts(parts: Iterable[pd.DataFrame], schema: type[Table], path: Path) -> None:
    """Write a table that is never in memory whole. Each part is validated on its own."""
    valid = (_validated(part, schema) for part in parts)
    first = next(valid)
    text = [field.name for field in first.schema if field.type == pyarrow.string()]
    with (
        replacing(path) as partial,
        pyarrow.parquet.ParquetWriter(partial, first.schema, compression="zstd", use_dictionary=text) as writer,
    ):
        for part in chain([first], valid):
            writer.write_table(part)


def write_table(table: pd.DataFrame, schema: type[Table], path: Path) -> None:
    write_parts([table], schema, path)


def _open(path: Path) -> pyarrow.parquet.ParquetFile:
    file = pyarrow.parquet.ParquetFile(path)
    require_known_format(int((file.schema_arrow.metadata or {}).get(_VERSION_KEY, FORMAT_VERSION)), path)
    return file


def read_table(path: Path, columns: list[str] | None = None) -> pd.DataFrame:
    with _open(path) as file:
        return file.read(columns).to_pandas()


def read_vectors(path: Path, column: str) -> np.ndarray:
    """A column of equally long lists, as a matrix."""
    with _open(path) as file:
        if not file.metadata.num_rows:
            return np.empty((0, 0), np.float32)
        return file.read([column]).column(0).combine_chunks().flatten().to_numpy().reshape(file.metadata.num_rows, -1)


def read_head(path: Path, rows: int) -> tuple[pd.DataFrame, int]:
    """The first rows without their vectors, and the number of all rows."""
    with _open(path) as file:
        plain = [field.name for field in file.schema_arrow if not pyarrow.types.is_list(field.type)]
        return file.read(plain).slice(0, rows).to_pandas(), file.metadata.num_rows
