"""Rows and numbers from delimited text, as spreadsheets and people save it."""

import csv
import io
from dataclasses import dataclass
from pathlib import Path

from riemcl import UserError

from ._files import compose_accents
from ._guards import reading

# The comma comes last and so loses a tie: beside another delimiter it is a decimal mark.
_DELIMITERS = ";\t|,"


@dataclass(frozen=True)
class Row:
    path: Path
    line: int
    cells: list[str]

    def error(self, problem: str) -> UserError:
        return UserError(f"{self.path}, line {self.line}: {problem}")


def read_rows(path: Path) -> list[Row]:
    """The rows that hold something, with their cells trimmed."""
    with reading(path):
        try:
            text = compose_accents(path.read_text(encoding="utf-8-sig"))
        except UnicodeDecodeError as error:
            raise UserError(f"{path} is not UTF-8 text. Save it as 'CSV UTF-8'.") from error
        delimiter = _delimiter(text.splitlines()[:100])
        reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
        rows = [Row(path, reader.line_num, [cell.strip() for cell in cells]) for cells in reader]
    return [row for row in rows if any(row.cells)]


def _delimiter(lines: list[str]) -> str:
    lines = [line.strip(" ") for line in lines if line.strip() and not line.startswith("#")]
    counts = {mark: sum(mark in line for line in lines) for mark in _DELIMITERS}
    best = max(counts, key=counts.__getitem__)
    return best if counts[best] else " "


def to_number(cell: str) -> float | None:
    """A cell's value, with a point or a comma as the decimal mark; None if it is not a number."""
    if "_" in cell:  # Python would read the name 1_2 as 12
        return None
    try:
        return float(cell.replace(",", ".").replace("−", "-"))
    except ValueError:
        return None
