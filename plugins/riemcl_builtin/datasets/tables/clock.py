"""A time column: its seconds, its rate and its gaps."""

import re
import warnings
from typing import TYPE_CHECKING, Literal

import numpy as np

from riemcl import UserError, warn
from riemcl_builtin.datasets._columns import plain_name
from riemcl_builtin.datasets.tables.sheet import Sheet

if TYPE_CHECKING:
    import pandas as pd

Unit = Literal["s", "ms", "us", "ns", "days", "rows"]

SECONDS_IN = {"s": 1.0, "ms": 1e-3, "us": 1e-6, "ns": 1e-9, "days": 86400.0}
_UNIT_WORDS = {
    "s": "s|secs?|seconds?",
    "ms": "ms|msec|millis(econds)?",
    "us": "[uµ]s|micros(econds)?",
    "ns": "ns|nanos(econds)?",
}
_TIME_OF_DAY = re.compile(r"[0-9]{1,2}:[0-9]{2}(:[0-9]{2})?([.,][0-9]+)?")


def read_times(sheet: Sheet, name: str, date_format: str | None) -> tuple[np.ndarray, Unit | None]:
    """The column as numbers, NaN where it is empty, and their unit where the text tells it."""
    if sheet.head.is_numeric(name) and not date_format and not _has_dotted_date(sheet, name):
        return sheet.numbers(name), None
    cells = sheet.column(name).astype("string").str.strip()
    if not cells.notna().any():
        raise UserError(f"data.time: the column '{name}' of {sheet.head.path} is empty.")
    first = cells.dropna().iloc[0]
    if re.search(r":[0-9]{2},[0-9]", first) and not date_format:
        cells = cells.str.replace(r"(:[0-9]{2}),", r"\1.", regex=True)
    if _TIME_OF_DAY.fullmatch(first) and not date_format:
        readings = [_seconds_of_day(cells)]
    else:
        formats = [date_format] if date_format else _date_formats(cells.dropna().iloc[0])
        readings = [_seconds_of_dates(cells, spelling) for spelling in formats]
    unread = [np.isnan(reading) & cells.notna().to_numpy() for reading in readings]
    whole = [reading for reading, bad in zip(readings, unread, strict=True) if not bad.any()]
    if not whole:
        position = max(int(bad.argmax()) for bad in unread)
        raise sheet.error(
            position,
            f"'{name}' holds {cells.iloc[position][:40]!r}, which is not a time like the others. "
            "Mend it, or give data.time_format, such as '%d/%m/%Y %H:%M:%S.%f'.",
        )
    if not np.allclose(whole[0], whole[-1], rtol=0, atol=1e-6, equal_nan=True):
        raise UserError(
            f"{sheet.head.path}: dates such as '{first}' may have the day or the month first. "
            f"Set data.time_format to '{formats[0]}' or '{formats[-1]}'."
        )
    return whole[0], "s"


def _has_dotted_date(sheet: Sheet, name: str) -> bool:
    return sheet.head.cells(name)[0].count(".") == 2


def _date_formats(example: str) -> list[str]:
    from pandas.tseries.api import guess_datetime_format

    if re.match(r"[0-9]{4}-[0-9]{2}-[0-9]{2}(?!.*[AP]M)", example):
        return ["ISO8601"]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # that the day cannot come first, or last
        guesses = [guess_datetime_format(example, dayfirst=first) for first in (True, False)]
    usual = [guess for guess in guesses if guess and not re.match(r"%Y\W?%d", guess)]
    return list(dict.fromkeys(usual)) or ["ISO8601"]


def _seconds_of_dates(cells: "pd.Series", spelling: str) -> np.ndarray:
    """From the first date on."""
    import pandas as pd

    try:
        dates = pd.to_datetime(cells, format=spelling, errors="coerce", utc=True)
    except (ValueError, re.error) as error:
        raise UserError(f"data.time_format: {error}") from error
    rest = dates.isna() & cells.notna()
    if rest.any() and "%S" in spelling:  # a whole second may be written without a fraction
        other = (
            spelling.replace(".%f", "") if ".%f" in spelling else spelling.replace("%S", "%S.%f")
        )
        again = pd.to_datetime(cells[rest], format=other, errors="coerce", utc=True)
        dates = dates.dt.as_unit("ns").fillna(again.dt.as_unit("ns"))
    if not dates.notna().any():
        return np.full(len(dates), np.nan)
    return (dates - dates.dropna().iloc[0]).dt.total_seconds().to_numpy(dtype=float)


def _seconds_of_day(cells: "pd.Series") -> np.ndarray:
    import pandas as pd

    first = cells.dropna().iloc[0]
    if first.count(":") == 1:  # a spreadsheet shows 00:01:02.5 as 01:02.5
        cells = "00:" + cells if "." in first else cells + ":00"
    seconds = pd.to_timedelta(cells, errors="coerce").dt.total_seconds().to_numpy(dtype=float)
    midnights = np.cumsum(np.diff(seconds, prepend=seconds[0]) < -86000)
    return seconds + 86400 * midnights


def unit_at(rate: float, step: float) -> Unit | None:
    """The unit in which rows at `rate` are `step` apart, if there is one."""
    fitting = [unit for unit, size in SECONDS_IN.items() if abs(step * size * rate - 1) < 0.05]
    return fitting[0] if fitting else None  # type: ignore[return-value]


def unit_of(name: str, typical: float, step: float, where: object) -> Unit:
    """The unit of a column of numbers near `typical` that rise by `step`."""
    for unit, words in _UNIT_WORDS.items():
        if re.search(rf"(^|_)({words})(_|$)", plain_name(name)):
            return unit  # type: ignore[return-value]
    for unit in ("s", "ms", "us", "ns"):
        since_1970 = 1e9 < typical * SECONDS_IN[unit] < 4e9
        if since_1970 and step * SECONDS_IN[unit] <= 86400:
            return unit  # type: ignore[return-value]
    if 2e4 < typical < 8e4 and step < 5e-5:  # a spreadsheet's dates count days from 1900
        return "days"
    if step < 0.99:
        return "s"
    if step <= 1.01:
        return "rows"
    if step <= 1000:
        warn(
            f"The column '{name}' rises by {step:.3g} a row, and is read as milliseconds. "
            "If it holds something else, set data.time_unit."
        )
        return "ms"
    raise UserError(
        f"{where}: '{name}' rises by {step:.6g} a row. Set data.time_unit to s, ms, us or ns."
    )


def find_gaps(times: np.ndarray, joined: np.ndarray) -> tuple[np.ndarray, float | None]:
    """Where time jumps from one row to the next, and the mean step between the other rows.

    `joined` says which neighbours belong to one recording. A lost row is a gap on a regular clock.
    A clock that also runs early, as when packets are stamped on arrival, is given more room.
    """
    steps = np.diff(times)
    inner = steps[joined]
    forward = inner[inner > 0]
    if not len(forward):
        return np.zeros(len(steps), bool), None
    usual = np.median(forward)
    if np.mean(np.abs(inner) < usual / 2) < 1e-3:
        gaps = (steps > 1.75 * usual) | (steps < 0)
    else:
        room = max(6 * usual, 3 * np.quantile(forward, 0.95, method="lower"))
        gaps = np.abs(steps) > room
    step = float(steps[joined & ~gaps].mean())
    return gaps, step if step > 0 else None


def round_rate(rate: float) -> float:
    """Devices run at whole rates, and their clocks a little off."""
    return float(round(rate)) if abs(rate - round(rate)) < 2e-3 * rate else float(f"{rate:.5g}")
