"""One matrix from a CSV file."""

import re
from pathlib import Path

import numpy as np

from riemcl import UserError

from ._csv import Row, read_rows, to_number

# A spreadsheet's #DIV/0! or #N/A is a value gone wrong, not a comment.
_COMMENT = re.compile(r"#(?!N/A$|[A-Z/0]+[!?]$)")


def read_csv_matrix(path: Path) -> tuple[np.ndarray, list[str]]:
    """The numbers, and the names of the columns if it has any. Titles and row names are left out."""
    rows = _without_empty_columns(
        [row for row in read_rows(path) if not _COMMENT.match(row.cells[0])]
    )
    start = next((index for index, row in enumerate(rows) if not _is_heading(row)), None)
    if start is None:
        raise UserError(f"{path} holds no numbers.")
    if _counts_columns(rows[start:]):
        start += 1
    body = rows[start:]
    # pandas and R leave the corner above the row names empty.
    empty_corner = (
        start > 0 and rows[start - 1].cells[0] == "" and any(row.cells[0] for row in rows[start:])
    )
    first = int(empty_corner or all(to_number(row.cells[0]) is None for row in body))
    _refuse_mixed_marks(body, first)
    matrix = np.array([_numbers(row, first, len(body[0].cells)) for row in body])
    return matrix, rows[start - 1].cells[first:] if start else []


def _without_empty_columns(rows: list[Row]) -> list[Row]:
    used = [index for row in rows for index, cell in enumerate(row.cells) if cell]
    columns = slice(min(used, default=0), max(used, default=0) + 1)
    return [Row(row.path, row.line, row.cells[columns]) for row in rows]


def _is_heading(row: Row) -> bool:
    return all(to_number(cell) is None for cell in row.cells)


def _counts_columns(rows: list[Row]) -> bool:
    """Whether the first row is the 0, 1, 2, ... that pandas writes above unnamed columns."""
    header = rows[0].cells
    numbers = header[1:] if header[0] == "" else header
    if (
        len(rows) < 2
        or len(numbers) < 2
        or numbers != [str(index) for index in range(len(numbers))]
    ):
        return False
    # Among whole numbers it could be data.
    return header[0] == "" or not all(
        cell.lstrip("-").isdigit() for row in rows for cell in row.cells
    )


def _refuse_mixed_marks(rows: list[Row], first: int) -> None:
    if any("." in cell for row in rows for cell in row.cells[first:]):
        for row in rows:
            for cell in row.cells[first:]:
                if "," in cell:
                    raise row.error(
                        f"'{cell}' has a comma, and the file has decimal points too. "
                        "Use one decimal mark and no thousands separator."
                    )


def _numbers(row: Row, first: int, width: int) -> list[float]:
    if len(row.cells) != width:
        raise row.error(f"{len(row.cells)} cells, where the first row of numbers has {width}.")
    numbers = []
    for column, cell in enumerate(row.cells[first:], first + 1):
        number = to_number(cell)
        if number is None:
            raise row.error(
                f"column {column} " + (f"holds '{cell}', not a number." if cell else "is empty.")
            )
        numbers.append(number)
    return numbers


class ColumnOrder:
    """Refuses a file that has an earlier file's columns in another order."""

    def __init__(self) -> None:
        self._first: dict[frozenset[str], tuple[Path, list[str]]] = {}

    def check(self, path: Path, columns: list[str]) -> None:
        earlier, order = self._first.setdefault(frozenset(columns), (path, columns))
        if columns != order:
            raise UserError(
                f"{path} has the columns of {earlier} in another order. Give all files one order."
            )
