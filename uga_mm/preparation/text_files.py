"""The lists, tables and JSON files of raw data sets, with errors that name file and line."""

import csv
import io
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from uga_mm.errors import UserError


def read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise UserError(f"{path}, line {line}: not UTF-8 text; save the file as UTF-8") from error
    except OSError as error:
        raise UserError(f"Cannot read {path}: {error.strerror}") from error


def read_json_field(path: Path, key: str) -> Any:
    try:
        document = json.loads(read_text(path))
    except ValueError as error:
        raise UserError(f"{path} is not valid JSON: {error}") from error
    if not isinstance(document, dict) or key not in document:
        raise UserError(f"{path} has no {key!r}")
    return document[key]


def normalized(name: str) -> str:
    """The form in which names are compared: letter case and spacing do not count."""
    return " ".join(name.lower().split())


def read_names(path: Path) -> list[str]:
    """A name per line, normalized and without repeats."""
    return list(dict.fromkeys(filter(None, map(normalized, read_text(path).splitlines()))))


def read_table(path: Path, columns: Sequence[str]) -> dict[int, list[str]]:
    """The normalized cells of ``columns`` by line number, for rows that have the first of them."""
    text = read_text(path)
    for delimiter in "\t,;":
        reader = csv.reader(io.StringIO(text), delimiter=delimiter)
        rows = ([normalized(cell) for cell in row] for row in reader)
        try:
            header = next((row for row in rows if set(columns) <= set(row)), None)
            if header is None:
                continue
            places = [header.index(column) for column in columns]
            numbered = ((reader.line_num, row + [""] * len(header)) for row in rows)
            table = {line: [row[p] for p in places] for line, row in numbered if row[places[0]]}
        except csv.Error as error:
            raise UserError(f"{path}, line {reader.line_num}: {error}") from error
        if not table:
            raise UserError(f"{path} has no values in its column {columns[0]!r}")
        return table
    raise UserError(f"{path} has no header with the columns {', '.join(columns)}")


def parse_numbers(text: str, columns: int, path: Path) -> np.ndarray:
    """(rows, columns) float64 from the text of ``path``: finite numbers, separated by spaces."""
    if not text.strip():
        return np.empty((0, columns))
    lines = text.split("\n")
    if (numbers := _parse(lines, columns)) is not None:
        return numbers
    low, high = 0, len(lines)  # bisect: a room has millions of lines
    while high - low > 1:
        middle = (low + high) // 2
        if any(map(str.strip, lines[low:middle])) and _parse(lines[low:middle], columns) is None:
            high = middle
        else:
            low = middle
    expected = "one number" if columns == 1 else f"{columns} numbers separated by spaces"
    raise UserError(f"{path}, line {low + 1}: expected {expected}, found {lines[low][:100]!r}")


def _parse(lines: list[str], columns: int) -> np.ndarray | None:
    try:
        numbers = np.loadtxt(lines, comments=None, ndmin=2)
    except ValueError:
        return None
    return numbers if numbers.shape[1] == columns and np.isfinite(numbers).all() else None


def require_indices(values: np.ndarray, count: int, what: str, path: Path) -> None:
    """Refuse values that a cast to integers from 0 to ``count - 1`` would change."""
    wrong = (values < 0) | (values >= count) | (values != values.round())
    if wrong.any():
        raise UserError(
            f"{path}, row {np.nonzero(wrong)[0][0] + 1}: the {what} {values[wrong][0]:g} "
            f"is not a whole number from 0 to {count - 1}"
        )
