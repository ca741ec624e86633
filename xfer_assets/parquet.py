"""Validated Parquet files that carry the format version."""

import uuid
from pathlib import Path

import pandas as pd
import pyarrow
import pyarrow.parquet

from xfer_assets.schemas import Table
from xfer_assets.store import FORMAT_VERSION, require_known_format

_VERSION_KEY = b"xfer_format_version"


def write_table(table: pd.DataFrame, schema: type[Table], path: Path) -> None:
    columns = list(schema.to_schema().columns)
    valid = schema.validate(table[columns].reset_index(drop=True))
    arrow = pyarrow.Table.from_pandas(valid, preserve_index=False)
    # Text columns that are empty or all null would otherwise be stored without a type.
    fields = [field.with_type(pyarrow.string()) if field.type == pyarrow.null() else field for field in arrow.schema]
    partial = path.with_suffix(f".{uuid.uuid4().hex}.partial")
    pyarrow.parquet.write_table(
        arrow.cast(pyarrow.schema(fields, {_VERSION_KEY: str(FORMAT_VERSION)})), partial, compression="zstd"
    )
    partial.replace(path)


def read_table(path: Path) -> pd.DataFrame:
    with pyarrow.parquet.ParquetFile(path) as file:
        require_known_format(int((file.schema_arrow.metadata or {}).get(_VERSION_KEY, FORMAT_VERSION)), path)
        return file.read().to_pandas()
