"""Tables as people save them: any usual separator, any header case, titles and empty rows."""

import csv
import io
import json
import re
import unicodedata
import zipfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from functools import cache
from itertools import chain, islice
from pathlib import Path
from typing import Any

from xfer_assets.errors import XferError
from xfer_assets.text_files import read_text

MAX_TABLE_MEGABYTES = 1024
MAX_LINES_ABOVE_HEADER = 50
TABLE_SUFFIXES = (".csv", ".tsv", ".jsonl", ".xlsx")
MAX_HEADER_CHARACTERS = 100_000
SEPARATORS = "\t,;|"

Columns = Mapping[str, Sequence[str]]
"""For each field, the header names that stand for it, best first."""


Record = dict[str, str]
Rows = Iterable[tuple[int, list[str]]]


class NoHeader(XferError):
    """The file is not the kind of table that was looked for."""


def _header_name(cell: str) -> str:
    return re.sub(r"[\s_-]+", "", unicodedata.normalize("NFC", cell).lower())


def find_columns(header: Sequence[str], columns: Columns) -> dict[str, int]:
    names = [_header_name(cell) for cell in header]
    found = {
        field: next((name for name in map(_header_name, choices) if name in names), None)
        for field, choices in columns.items()
    }
    return {field: names.index(name) for field, name in found.items() if name}


def unquote(cell: str) -> str:
    return cell[1:-1].replace('""', '"') if re.fullmatch(r'"(?:[^"]|"")*+"', cell) else cell


def _split(lines: Iterable[str], separator: str, strict: bool) -> Iterator[tuple[int, list[str]]]:
    """Each row's cells, with the number of its first line."""
    if separator == "\t":
        # Tab-separated corpora are mostly unquoted, and a sentence may open a quotation and never close it.
        for number, line in enumerate(lines, start=1):
            yield number, [unquote(cell) for cell in line.rstrip("\n").split("\t")]
        return
    reader, number = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict), 1
    try:
        for cells in reader:
            yield number, cells
            number = reader.line_num + 1
    except csv.Error as error:
        raise csv.Error(f"line {number}: a quotation mark is not closed or not doubled ({error})") from error


def _records(rows: Rows, header: list[str], columns: Columns, required: Sequence[str], separator: str) -> list[Record]:
    """`rows` are those below the header."""
    positions, names = find_columns(header, columns), [_header_name(cell) for cell in header]
    if doubled := [header[position] for position in positions.values() if names.count(names[position]) > 1]:
        raise csv.Error(f"its header has two columns named '{doubled[0]}'. Rename one")
    width = max(index for index, name in enumerate(names) if name) + 1
    needed, records = max(positions[field] for field in required) + 1, []
    for number, cells in rows:
        if not "".join(cells).strip() or cells == header:
            continue
        if separator and "".join(cells[width:]).strip():
            raise csv.Error(f"line {number}: more cells than the header has. Quote text that holds {separator!r}")
        if separator and 1 < len(cells) < needed:
            raise csv.Error(f"line {number}: fewer cells than the header has")
        cells += [""] * (width - len(cells))
        records.append({field: cells[position].strip() for field, position in positions.items()})
    return records


def _no_header(path: Path, columns: Columns, required: Sequence[str], beginning: str) -> NoHeader:
    wanted = " and ".join(f"one of {', '.join(columns[field])}" for field in required)
    hint = " Other names go under `columns`." if "audio" in required else ""
    return NoHeader(f"{path} has no header row that names {wanted}. It begins: {beginning[:80]!r}.{hint}")


def _is_header(cells: Sequence[str], columns: Columns, required: Sequence[str]) -> bool:
    return set(required) <= set(find_columns(cells, columns))


def _delimited(path: Path, columns: Columns, required: Sequence[str], extra_cells: int) -> list[Record]:
    lines = io.StringIO(text := read_text(path, MAX_TABLE_MEGABYTES))
    for number, line in enumerate(islice(lines, MAX_LINES_ABOVE_HEADER + 1), start=1):
        for separator in SEPARATORS:
            _, header = next(_split([line[:MAX_HEADER_CHARACTERS]], separator, strict=False))
            if _is_header(header, columns, required):
                rows = _split(chain(["\n"] * number, lines), separator, strict=True)
                return _records(rows, header + ["(more)"] * extra_cells, columns, required, separator)
    raise _no_header(path, columns, required, text)


def _workbook(path: Path, columns: Columns, required: Sequence[str]) -> list[Record]:
    import openpyxl

    found, first = {}, ""
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(part.file_size for part in archive.infolist()) > MAX_TABLE_MEGABYTES * 2**20:
                raise XferError(f"{path} unpacks to more than the limit of {MAX_TABLE_MEGABYTES} MB.")
        with closing(openpyxl.load_workbook(path, read_only=True, data_only=True)) as book:
            for sheet in book.worksheets:
                # Some programs write a wrong size, at which reading would stop.
                sheet.reset_dimensions()
                rows = enumerate((["" if cell is None else str(cell) for cell in row] for row in sheet.values), start=1)
                for _, header in islice(rows, MAX_LINES_ABOVE_HEADER + 1):
                    first = first or ",".join(header)
                    if _is_header(header, columns, required):
                        found[sheet.title] = _records(rows, header, columns, required, separator="")
                        break
    except (zipfile.BadZipFile, KeyError, ValueError, SyntaxError) as error:
        raise XferError(f"{path} is not an xlsx workbook that can be read ({error}).") from error
    if len(found) > 1:
        raise XferError(f"{path} has such a table on several sheets ({', '.join(found)}). Put the rows on one.")
    if not found:
        raise _no_header(path, columns, required, first)
    return found.popitem()[1]


def json_lines(path: Path, numbers_as_text: bool = False) -> Iterator[tuple[int, Any]]:
    decoder = json.JSONDecoder(parse_int=str, parse_float=str) if numbers_as_text else json.JSONDecoder()
    for number, line in enumerate(read_text(path, MAX_TABLE_MEGABYTES).split("\n"), start=1):
        try:
            if line.strip():
                yield number, decoder.decode(line)
        except (ValueError, RecursionError) as error:
            raise XferError(f"{path}, line {number}: not a line of JSON ({error}).") from error


def _json_records(path: Path, columns: Columns, required: Sequence[str]) -> list[Record]:
    records, positions = list[Record](), cache(lambda keys: find_columns(keys, columns))
    for number, given in json_lines(path, numbers_as_text=True):
        keys, values = (tuple(given), list(given.values())) if isinstance(given, dict) else ((), [])
        record = {field: values[at] or "" for field, at in positions(keys).items()}
        if not set(required) <= set(record) or not all(isinstance(value, str) for value in record.values()):
            wanted = " and ".join(f"`{columns[field][0]}`" for field in required)
            raise (XferError if records else NoHeader)(
                f"{path}, line {number}: expected an object with {wanted} as text."
            )
        records.append(record)
    return records


def read_rows(path: Path, columns: Columns, required: Sequence[str], extra_cells: int = 0) -> list[Record]:
    """The rows below the header, as text. A row that could be read in two ways is an error."""
    try:
        if path.suffix.lower() in (".jsonl", ".json"):
            return _json_records(path, columns, required)
        if path.suffix.lower() == ".xlsx":
            return _workbook(path, columns, required)
        return _delimited(path, columns, required, extra_cells)
    except csv.Error as error:
        raise XferError(f"{path}, {error}.") from error


def seconds(cell: str, where: object) -> float:
    """From `1.5`, `1,5` or `00:01:02.5`."""
    if not re.fullmatch(r"(\d{1,9}:){0,2}(\d{1,9}([.,]\d*)?|[.,]\d+)([eE][-+]?\d\d?)?", cell):
        raise XferError(f"{where}: '{cell}' is not a time in seconds, such as 62.5 or 00:01:02.5.")
    return sum(float(part) * 60**power for power, part in enumerate(reversed(cell.replace(",", ".").split(":"))))
