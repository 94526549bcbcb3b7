"""Rows and numbers from delimited text, as spreadsheets and people save it."""

import csv
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from riemcl import UserError
from riemcl_builtin.datasets._files import compose_accents
from riemcl_builtin.datasets._guards import reading

# The comma comes last and so loses a tie: beside another delimiter it is a decimal mark.
_DELIMITERS = ";\t|,"


@dataclass(frozen=True)
class Row:
    path: Path
    line: int
    cells: list[str]

    def error(self, problem: str) -> UserError:
        return UserError(f"{self.path}, line {self.line}: {problem}")


def read_rows(path: Path, lines: int | None = None) -> list[Row]:
    """The rows that hold something, with their cells trimmed; only the first `lines`, if given."""
    return read_delimited(path, lines)[0]


def read_delimited(path: Path, lines: int | None = None) -> tuple[list[Row], str]:
    """The rows as `read_rows` gives them, and what parts their cells."""
    with reading_text(path), path.open(encoding="utf-8-sig") as file:
        text = [compose_accents(line) for line in islice(file, lines)]
        delimiter = _delimiter(text[:100])
        reader = csv.reader(text, delimiter=delimiter, skipinitialspace=True)
        rows, line = [], 1
        for cells in reader:
            rows.append(Row(path, line, [cell.strip() for cell in cells]))
            line = reader.line_num + 1
    return [row for row in rows if any(row.cells)], delimiter


@contextmanager
def reading_text(path: Path) -> Iterator[None]:
    with reading(path):
        try:
            yield
        except UnicodeDecodeError as error:
            raise UserError(f"{path} is not UTF-8 text. Save it as 'CSV UTF-8'.") from error


def _delimiter(lines: list[str]) -> str:
    lines = [line.strip(" ") for line in lines if line.strip() and line[0] not in "#%"]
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


def names_columns(row: Row, below: Sequence[Row]) -> bool:
    """Whether a row of numbers is a header: distinct whole numbers above columns with fractions."""
    cells = [cell for cell in row.cells if cell]
    if len(cells) < 2 or len(set(cells)) < len(cells):
        return False
    if not all(cell.isdigit() or to_number(cell) is None for cell in cells):
        return False
    numbers = [to_number(cell) for other in below[:50] for cell in other.cells]
    fractions = [number % 1 != 0 for number in numbers if number is not None]
    return sum(fractions) > len(fractions) / 2
