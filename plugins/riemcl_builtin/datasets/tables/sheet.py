"""One long table: finds its header in the first lines, and has pandas read the rest."""

import re
import warnings
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from riemcl import UserError
from riemcl_builtin.datasets._csv import (
    Dialect,
    Row,
    delimited,
    names_columns,
    open_text,
    to_number,
)
from riemcl_builtin.datasets._files import compose_accents

if TYPE_CHECKING:
    import pandas as pd

_HEAD_LINES = 200
_MISSING = ("", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NAN", "null", "NULL", "None", "?")
_STATED_RATE = re.compile(r"sampl\w* rate\W+([1-9][0-9]*(?:\.[0-9]+)?) ?Hz", re.IGNORECASE)
_THOUSANDS = re.compile(r"-?[1-9][0-9]{0,2},[0-9]{3}")


@dataclass(frozen=True)
class Head:
    """What the first lines of a table say. `rows` are its first rows of data."""

    path: Path
    dialect: Dialect
    names: list[str]
    rows: list[Row]
    stated_rate: float | None
    text: str | None  # that stands for the file

    def cells(self, name: str) -> list[str]:
        index = self.names.index(name)
        return [row.cells[index] for row in self.rows if index < len(row.cells)]

    def is_numeric(self, name: str) -> bool:
        cells = [cell for cell in self.cells(name) if cell not in _MISSING]
        # With a digit, so that a column of "1 234,5" or "(3)" is refused rather than passed over.
        numbers = sum(
            bool(re.fullmatch(r"[-+−(]?[0-9 \xa0\u202f.,']*[0-9][-)%]?", cell)) for cell in cells
        )
        return max(numbers, sum(to_number(cell) is not None for cell in cells)) >= len(cells) / 2

    def decimal_mark(self) -> str | None:
        numbers = [cell for row in self.rows for cell in row.cells if to_number(cell) is not None]
        counts = {mark: sum(mark in cell for cell in numbers) for mark in ".,"}
        return max(counts, key=counts.__getitem__) if any(counts.values()) else None


def read_head(path: Path, text: str | None = None) -> Head:
    with delimited(path, _HEAD_LINES, text) as (lines, dialect):
        rows = list(lines)
    with_numbers = [row for row in rows if _has_number(row)]
    if not with_numbers:
        raise UserError(f"{path} holds no rows of numbers.")
    width = int(np.median([_filled(row) for row in with_numbers[-50:]]) + 0.5)
    header = _header(rows, width)
    if header:
        body = [row for row in with_numbers if row.line > header.line]
    else:
        body = [row for row in with_numbers if not row.cells[0].startswith(("#", "%"))]
    if not body:
        raise UserError(f"{path} holds no rows of numbers below its header.")
    above = " ".join(cell for row in rows if row.line < body[0].line for cell in row.cells)
    names = _names(header, body) if header else _unnamed(body, "OpenBCI" in above)
    rate = _STATED_RATE.search(above)
    return Head(path, dialect, names, body, float(rate[1]) if rate else None, text)


def _has_number(row: Row) -> bool:
    return any(to_number(cell) is not None for cell in row.cells)


def _filled(row: Row) -> int:
    return sum(map(bool, row.cells))


def _header(rows: list[Row], width: int) -> Row | None:
    """The row with the most distinct words: titles, groups of columns and units have fewer."""
    wide = [row for row in rows if _filled(row) >= max(width - 1, min(width, 2))]
    first_data = next(row for row in wide if _filled(row) >= width and _has_number(row))
    words = [row for row in wide if row.line < first_data.line and not _has_number(row)]
    below = [row for row in wide if row.line > first_data.line]
    if words:
        return max(words, key=lambda row: len(set(row.cells) - {""}))
    for row in wide[: wide.index(first_data) + 1]:
        word_above_number = below and any(
            to_number(cell) is None and to_number(under) is not None
            for cell, under in zip(row.cells, below[0].cells, strict=False)
        )
        if names_columns(row, below) or (word_above_number and row is first_data):
            return row
    return None


def _names(header: Row, body: list[Row]) -> list[str]:
    names = [header.cells[0].lstrip("#% "), *header.cells[1:]]
    if all(len(row.cells) == len(names) + 1 and row.cells[-1] for row in body):
        names.insert(0, "")  # R writes no name above its row names
    unique: list[str] = []
    for position, name in enumerate(names, 1):
        name = name or f"unnamed {position}"
        unique.append(f"{name} ({position})" if name in unique else name)
    return unique


def _unnamed(body: list[Row], is_openbci: bool) -> list[str]:
    names = [str(position) for position in range(1, len(body[0].cells) + 1)]
    if is_openbci and len(names) >= 8:
        # Before version 5: a counter, the channels of one of three boards, and three accelerations.
        count = max(count for count in (4, 8, 16) if count + 4 <= len(names))
        names[: count + 1] = ["Sample Index", *(f"EXG Channel {i}" for i in range(count))]
    return names


class Sheet:
    """The whole table. The columns in `as_text` keep their spelling, so that 007 stays 007."""

    def __init__(self, head: Head, as_text: Collection[str]) -> None:
        self.head = head
        self._decimal = head.decimal_mark()
        frame = _read_frame(head, as_text, self._decimal or ".")
        self._frame = frame[~_is_filler(frame)]
        self._tags = [name for name in head.names if name in as_text]

    def __len__(self) -> int:
        return len(self._frame)

    def error(self, position: int, problem: str) -> UserError:
        line = self.head.rows[0].line + int(self._frame.index[position])
        return UserError(f"{self.head.path}, line {line}: {problem}")

    def column(self, name: str) -> "pd.Series":
        return self._frame[name]

    def drop_rows(self, unwanted: np.ndarray) -> None:
        self._frame = self._frame[~unwanted]

    def codes(self, name: str) -> tuple[np.ndarray, list[str]]:
        """Each row's position in the list of the column's values, which are trimmed texts."""
        column = self._frame[name].astype("category").cat
        texts = [compose_accents(str(text)).strip() for text in column.categories] + [""]
        texts = [re.sub(r"^(-?[0-9]+)[.,]0+$", r"\1", text) for text in texts]
        values, codes = np.unique(texts, return_inverse=True)
        return codes.astype(np.int32)[column.codes.to_numpy()], values.tolist()

    def texts(self, name: str, rows: np.ndarray) -> np.ndarray:
        codes, texts = self.codes(name)
        return np.array(texts)[codes[rows]]

    def tag_changes(self, but: str | None = None) -> np.ndarray:
        """Whether each row and the next differ in a column that is held as text."""
        changes = np.zeros(max(len(self) - 1, 0), bool)
        for name in self._tags:
            if name != but:
                changes |= np.diff(self._frame[name].cat.codes.to_numpy()) != 0
        return changes

    def numbers(self, name: str) -> np.ndarray:
        """float64, with NaN for a value that is missing or infinite."""
        column = self._frame[name]
        self._refuse_thousands(name)
        if column.dtype.kind in "iufb":
            values = column.to_numpy(dtype=float)
        else:
            codes, cells = column.factorize()
            numbers = [self._number(cell, name, codes, code) for code, cell in enumerate(cells)]
            values = np.array([*numbers, np.nan])[codes]
        return np.where(np.isinf(values), np.nan, values) if np.isinf(values).any() else values

    def _number(self, cell: object, name: str, codes: np.ndarray, code: int) -> float:
        """A cell of a column that pandas could not read as numbers."""
        if not isinstance(cell, str):
            return float(cell)  # type: ignore[arg-type]
        if cell.strip() in _MISSING:
            return np.nan
        number = to_number(cell)
        marks = {mark for mark in ".," if mark in cell}
        self._decimal = self._decimal or next(iter(marks), None)
        if number is not None and marks <= {self._decimal}:
            return number
        advice = "Write plain numbers, with one decimal mark and no thousands separator."
        position = int(np.argmax(codes == code))
        raise self.error(position, f"'{name}' holds {cell[:40]!r}. {advice}")

    def _refuse_thousands(self, name: str) -> None:
        """1,234 beside 987, and never 0,5 or 1,25."""
        cells = self.head.cells(name)
        marked = [cell for cell in cells if "," in cell]
        if marked and len(marked) < len(cells) and all(map(_THOUSANDS.fullmatch, marked)):
            raise UserError(
                f"{self.head.path}: '{marked[0]}' in the column '{name}' may have a thousands "
                "separator. Save the numbers without one."
            )


def _read_frame(head: Head, as_text: Collection[str], decimal: str) -> "pd.DataFrame":
    import pandas as pd

    spare = max(len(row.cells) for row in head.rows) - len(head.names)
    # No column's name starts with a space. pandas would take a plain number for a position.
    beyond = [f" {number}" for number in range(max(spare, 0) + 1)]
    texts = [name for name in head.names if name in as_text]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", pd.errors.DtypeWarning)  # `numbers` names the cell
        with open_text(head.path, head.text) as file:
            for _ in range(head.rows[0].line - 1):
                file.readline()
            frame = pd.read_csv(
                file,
                sep=head.dialect.delimiter,
                comment=head.dialect.terminator,
                header=None,
                names=[*head.names, *beyond],
                decimal=decimal,
                skipinitialspace=True,
                skip_blank_lines=False,  # so that the index counts lines
                # Not `category`, whose type pandas would infer anew for each chunk of rows.
                dtype=dict.fromkeys([*texts, *beyond], object),
                keep_default_na=False,  # None and NA may be classes
                na_values={
                    name: [""] if name in texts else _MISSING for name in [*head.names, *beyond]
                },
            )
    overlong = frame[beyond].notna().any(axis=1)
    if overlong.any():
        raise UserError(
            f"{head.path}, line {head.rows[0].line + overlong.idxmax()}: more cells than the "
            f"{len(head.names)} columns. Put quotes round a cell that holds a delimiter."
        )
    return frame[head.names].astype(dict.fromkeys(texts, "category"))


def _is_filler(frame: "pd.DataFrame") -> "pd.Series":
    """Empty rows, and the header again where files were joined."""
    filler = frame.isna().all(axis=1)
    last = frame.columns[-1]
    if frame[last].dtype.kind not in "iufb":
        filler |= (frame[last] == last) & (frame[frame.columns[0]] == frame.columns[0])
    return filler
