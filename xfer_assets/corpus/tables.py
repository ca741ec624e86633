"""Delimited tables as people save them: any usual separator, any header case, titles and empty rows."""

import csv
import io
import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice
from pathlib import Path

from xfer_assets.errors import XferError
from xfer_assets.text_files import read_text

MAX_TABLE_MEGABYTES = 1024
MAX_LINES_ABOVE_HEADER = 50
TABLE_SUFFIXES = (".csv", ".tsv", ".jsonl")
SEPARATORS = "\t,;|"

Columns = Mapping[str, Sequence[str]]
"""For each field, the header names that stand for it, best first."""


def _header_name(cell: str) -> str:
    return re.sub(r"[\s_-]+", "_", cell.strip().lower())


def find_columns(header: Sequence[str], columns: Columns) -> dict[str, int]:
    names = [_header_name(cell) for cell in header]
    found = {field: next((name for name in choices if name in names), None) for field, choices in columns.items()}
    return {field: names.index(name) for field, name in found.items() if name}


def _unquote(cell: str) -> str:
    return cell[1:-1].replace('""', '"') if re.fullmatch(r'"(?:[^"]|"")*+"', cell) else cell


def _split(lines: Iterable[str], separator: str, strict: bool) -> Iterator[tuple[int, list[str]]]:
    """Each row's cells, with the number of its first line."""
    if separator == "\t":
        # Tab-separated corpora are mostly unquoted, and a sentence may open a quotation and never close it.
        for number, line in enumerate(lines, start=1):
            yield number, [_unquote(cell) for cell in line.rstrip("\n").split("\t")]
        return
    reader, number = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict), 1
    try:
        for cells in reader:
            yield number, cells
            number = reader.line_num + 1
    except csv.Error as error:
        raise csv.Error(f"line {number}: a quotation mark is not closed or not doubled ({error})") from error


def _find_header(path: Path, text: str, columns: Columns, required: Sequence[str]) -> tuple[int, str, list[str]]:
    for number, line in enumerate(islice(io.StringIO(text), MAX_LINES_ABOVE_HEADER + 1), start=1):
        for separator in SEPARATORS:
            _, cells = next(_split([line], separator, strict=False))
            if set(required) <= set(find_columns(cells, columns)):
                return number, separator, cells
    wanted = " and ".join(f"one of {', '.join(columns[field])}" for field in required)
    raise XferError(f"{path} has no header row that names {wanted}. It begins: {text[:80]!r}")


def _delimited_rows(path: Path, columns: Columns, required: Sequence[str]) -> list[dict[str, str]]:
    text = read_text(path, MAX_TABLE_MEGABYTES)
    try:
        header_line, separator, header = _find_header(path, text, columns, required)
        positions = find_columns(header, columns)
        names = [_header_name(cell) for cell in header]
        if doubled := [header[position] for position in positions.values() if names.count(names[position]) > 1]:
            raise XferError(f"{path} has two columns named '{doubled[0]}'. Rename one.")
        width = max(index for index, name in enumerate(names) if name) + 1
        lines = (line if number >= header_line else "\n" for number, line in enumerate(io.StringIO(text), start=1))
        rows = []
        for number, cells in _split(lines, separator, strict=True):
            if number == header_line or not any(cell.strip() for cell in cells) or cells == header:
                continue
            if any(cell.strip() for cell in cells[width:]):
                raise csv.Error(f"line {number}: more cells than the header has. Quote text that holds {separator!r}")
            if len(cells) <= max(positions[field] for field in required) and len(cells) > 1:
                raise csv.Error(f"line {number}: fewer cells than the header has")
            cells += [""] * (width - len(cells))
            rows.append({field: cells[position].strip() for field, position in positions.items()})
    except csv.Error as error:
        raise XferError(f"{path}, {error}.") from error
    return rows


def _json_rows(table: Path, columns: Columns, required: Sequence[str]) -> list[dict[str, str]]:
    rows = []
    for number, line in enumerate(read_text(table, MAX_TABLE_MEGABYTES).split("\n"), start=1):
        if not line.strip():
            continue
        try:
            record = json.loads(line, parse_int=str, parse_float=str)
        except (ValueError, RecursionError) as error:
            raise XferError(f"{table}, line {number}: not JSON ({error}).") from error
        values = list(record.values()) if isinstance(record, dict) else []
        row = {field: values[at] or "" for field, at in find_columns(list(record) if values else [], columns).items()}
        if not set(required) <= set(row) or not all(isinstance(value, str) for value in row.values()):
            wanted = " and ".join(f"`{columns[field][0]}`" for field in required)
            raise XferError(f"{table}, line {number}: expected an object with {wanted} as text.")
        rows.append(row)
    return rows


def read_rows(path: Path, columns: Columns, required: Sequence[str]) -> list[dict[str, str]]:
    """The rows below the header, as text. A row that could be read in two ways is an error."""
    return (_json_rows if path.suffix.lower() == ".jsonl" else _delimited_rows)(path, columns, required)
