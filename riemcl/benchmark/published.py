"""Reads a table of published scores: a row for each dataset, and a column for each method."""

import csv
import logging
import math
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from riemcl.errors import UserError, listing, warn
from riemcl.evaluation.scores import Score
from riemcl.report.benchmark.table import Published

logger = logging.getLogger("riemcl")

_MOST_BYTES = 2**24
_NO_SCORE = ("", "-", "–", "—", "na", "n/a", "nan")


def _cells(path: Path) -> list[list[str]]:
    if not path.is_file():
        raise UserError(f"--published: {path} is not a file")
    if path.stat().st_size > _MOST_BYTES:
        raise UserError(f"--published: {path} is larger than {_MOST_BYTES >> 20} MiB")
    try:
        with path.open(encoding="utf-8-sig") as file:
            separator = csv.Sniffer().sniff(file.readline(), ",;\t").delimiter
        frame = pd.read_csv(
            path, sep=separator, header=None, dtype=str, na_filter=False, skipinitialspace=True
        )
    except UnicodeDecodeError:
        raise UserError(f"--published: {path} is not UTF-8 text: save it as CSV UTF-8") from None
    except (csv.Error, ValueError) as error:
        raise UserError(
            f"--published: {path} is not a CSV file with a header such as set,HC2: {error}".strip()
        ) from None
    rows = [[cell.strip() for cell in row] for row in frame.fillna("").to_numpy()]
    return [row for row in rows if any(row)]


def _number(text: str, where: str) -> float:
    try:
        if math.isfinite(value := float(text.removesuffix("%").replace(",", "."))):
            return value
    except ValueError:
        pass
    raise UserError(f"--published: {where} is '{text}', which is not a number")


def _refuse_repeats(names: list[str], what: str, path: Path) -> None:
    if repeated := [name for name, count in Counter(names).items() if name and count > 1]:
        raise UserError(f"--published: {path} has several {what} named {listing(repeated)}")


def read_published(path: Path, datasets: Sequence[str], score: Score) -> Published:
    """The rows of these datasets, whatever their case. An empty cell is no score."""
    header, *rows = _cells(path) or [[]]
    _refuse_repeats(header[1:], "columns", path)
    _refuse_repeats([row[0].casefold() for row in rows], "rows", path)
    row_of = {row[0].casefold(): row for row in rows}
    scores = {
        dataset: {
            method: _number(text, f"{method} on {dataset} in {path}")
            for method, text in zip(header[1:], row[1:], strict=True)
            if method and text.casefold() not in _NO_SCORE
        }
        for dataset in datasets
        if (row := row_of.get(dataset.casefold()))
    }
    if lacking := [name for name in datasets if not scores.get(name)]:
        warn(f"{path} has no scores for {listing(lacking)}")
    values = [value for row in scores.values() for value in row.values()]
    scale = 1
    if score.of_classes and values and max(values) <= 1:
        logger.info("%s holds fractions, which are shown in %%", path)
        scale = 100
    scores = {
        dataset: {method: round(scale * value, 10) for method, value in row.items()}
        for dataset, row in scores.items()
    }
    return Published(file=path.name, methods=[one for one in header[1:] if one], scores=scores)
