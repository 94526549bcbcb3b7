"""Long tables: CSV files with a row for each time point, as wearables export them."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field

from riemcl import Data, Dataset, UserError, listing, warn
from riemcl_builtin.datasets._csv import spend_unpacked
from riemcl_builtin.datasets._files import Source, find_files, with_suffix
from riemcl_builtin.datasets._guards import MemoryBudget, reading
from riemcl_builtin.datasets._options import Channels, Tables
from riemcl_builtin.datasets._roles import Tags
from riemcl_builtin.datasets._table import as_paths, is_label_table
from riemcl_builtin.datasets._tagging import Tagger, tagged_data
from riemcl_builtin.datasets.tables import columns
from riemcl_builtin.datasets.tables.clock import Unit
from riemcl_builtin.datasets.tables.grouping import neighbours_together, subject_column
from riemcl_builtin.datasets.tables.sheet import Head, Sheet, read_head
from riemcl_builtin.datasets.tables.stretches import Rows, Stretch, Timing
from riemcl_builtin.datasets.tables.windows import Windows, default_window

Column = str | Literal[False] | None
Duration = Annotated[float, Field(gt=0, le=1e9)]
Rate = Annotated[float, Field(gt=0, le=1e9)]

_SUFFIXES = (".csv", ".tsv", ".txt")
_ADVICE = "Give a CSV file with a row for each time point, or a folder of them."
_SAME_RATE = 0.02


class LongTables(Dataset):
    """A CSV file with a row for each time point and a column for each channel, or a folder of them.

    `time`, `label`, `group`, `domain` and `recording` name columns; by default those with the usual
    names, and false means none. `channels` defaults to the other columns that hold a signal. Samples are
    windows of `window` every `step`, in seconds where the rate is known and else in rows, and never cross
    a gap in time or a change in those columns; `window: whole` makes one sample of each such stretch.
    Missing values are bridged for up to `bridge`. `time_unit` and `time_format` say how to read the time,
    and `resample` is a rate in Hz. `pattern` and `table` tag whole files, and `table` also single windows,
    such as FILE#0. `optional` lists named columns that a file may lack, as a model's new files lack labels.
    """

    def __init__(
        self,
        *,
        path: Path,
        time: Column = None,
        label: Column = None,
        group: Column = None,
        domain: Column = None,
        recording: Column = None,
        channels: Channels | None = None,
        window: Duration | Literal["whole"] | None = None,
        step: Duration | None = None,
        bridge: Annotated[float, Field(ge=0, le=1e9)] | None = None,
        sfreq: Rate | None = None,
        resample: Rate | None = None,
        time_unit: Unit | None = None,
        time_format: str | None = None,
        pattern: str | None = None,
        table: Tables = None,
        optional: list[str] | None = None,
    ) -> None:
        self.path = Path(path)
        self.roles = {
            "time": time,
            "label": label,
            "group": group,
            "domain": domain,
            "recording": recording,
            "split": None,
        }
        self.channels = channels
        self.window = window
        self.step = step
        self.resample = resample
        self.timing = Timing(sfreq, resample, time_unit, time_format, bridge)
        self.pattern = pattern
        self.tables = as_paths(table)
        self.optional = optional

    @classmethod
    def suits(cls, path: Path, files: Sequence[Path]) -> float:
        tables = with_suffix(files, _SUFFIXES)
        for file in _without_notes(tables)[:3]:
            with suppress(UserError):
                if not is_label_table(file):
                    head = read_head(file)
                    # More rows than columns, or it may be a matrix.
                    fit = 0.85 if len(head.rows) > len(head.names) else 0.1
                    return fit * len(tables) / len(files)
        return 0.01 if tables else 0

    @classmethod
    def takes(cls, held: Any) -> bool:
        return hasattr(held, "columns") and hasattr(held, "to_csv")

    def read(self) -> Data:
        text = None if self.held is None else _as_csv(self.held)
        sources = self._find() if text is None else [Source(self.path, self.path.name)]
        tagger = Tagger(sources, self.pattern, self.tables)
        notes: dict[str, str] = {}
        heads = [read_head(source.path, text) for source in sources]
        roles = [
            columns.roles_in(h, self.roles, self.channels or (), self.optional or ()) for h in heads
        ]
        file_tags = [tagger.tags(source) for source in sources]
        channels, left_out, stretches = self._stretches(heads, roles, file_tags, notes)
        notes["columns"] = (
            ", ".join(f"{role} is '{name}'" for role, name in roles[0].items()) or "none"
        )
        rate, stretches = self._at_one_rate(stretches)
        windows = self._cut(sources, tagger, stretches, rate, notes)
        grouped_by = neighbours_together(windows.tags, windows.sources, windows.pieces)
        if self.optional is None:
            _ask_for_labels(windows, left_out)
        settled: dict[str, Any] = {role: name for role, name in roles[0].items() if role != "split"}
        settled["optional"] = sorted({*settled.values(), *(self.optional or ())})
        settled["channels"] = channels
        settled["window"] = windows.length / (rate or 1) if windows.length else "whole"
        settled |= {"resample": rate} if rate else {"time_unit": "rows"}
        data = tagged_data(
            windows.recordings, "time_channels", windows.names, windows.tags, settled, rate
        )
        if grouped_by:
            notes["held out"] = (
                f"a whole {grouped_by} at a time, since no column names several subjects"
            )
            # Such a group often has one class, so recentring it would erase that class.
            data = replace(data, domains=data.domains or [""] * len(windows.names))
        data, spans = replace(data, tracks=windows.tracks), np.round(windows.spans, 6)
        return replace(data, channels=channels, sources=windows.sources, spans=spans, notes=notes)

    def _find(self) -> list[Source]:
        found = find_files(self.path, _SUFFIXES, _ADVICE)
        if self.path.is_file():
            return found
        tables = set(_without_notes([source.path for source in found]))
        listed = [table.resolve() for table in self.tables]
        sources = [
            source
            for source in found
            if source.path in tables
            and source.path.resolve() not in listed
            and not is_label_table(source.path)
        ]
        if not sources:
            raise UserError(f"data.path: found only a table of labels at {self.path}. {_ADVICE}")
        return sources

    def _stretches(
        self,
        heads: list[Head],
        roles: list[dict[str, str]],
        file_tags: list[Tags],
        notes: dict[str, str],
    ) -> tuple[list[str], dict[str, str], list[list[Stretch]]]:
        """The channels, the columns left out with the reason, and each file's stretches."""
        budget = MemoryBudget("Save the windows as .npy files in a folder: those are mapped.")
        for head in heads:
            if head.text is None:
                spend_unpacked(budget, head.path)
        others = [
            []
            if self.roles["recording"] is False
            else columns.other_tags(head, own, self.channels or ())
            for head, own in zip(heads, roles, strict=True)
        ]
        sheets = [_sheet(*parts) for parts in zip(heads, roles, others, strict=True)]
        channels = self.channels
        left_out: dict[str, str] = {}
        if channels is None:
            channels, left_out = columns.choose_channels(sheets, [*roles[0].values(), *others[0]])
        if subjects := self._subjects(sheets, roles, others[0], file_tags, left_out):
            warn(
                f"The column '{subjects}' is taken to name the subjects, who are held out whole. "
                "If it does not, set data.group to another column, or to false."
            )
            left_out.pop(subjects, None)
            roles[:] = [own | {"group": subjects} for own in roles]
            others = [[name for name in own if name != subjects] for own in others]
        notes["channels"] = f"{len(channels)}: {listing(channels, 20)}"
        if left_out:
            notes["left out"] = columns.describe(left_out)
        if doubtful := {
            name: why for name, why in left_out.items() if why not in ("not EEG", "empty")
        }:
            warn(
                f"These columns are not channels: {columns.describe(doubtful)}. Choose others with data.channels."
            )
        tally: Counter[str] = Counter()
        stretches = []
        for own, other in zip(roles, others, strict=True):
            sheet = sheets.pop(0)  # so that its memory is freed
            rows = Rows(sheet, own, other, _named(sheet.head, channels), self.timing, tally)
            del sheet
            stretches.append(rows.stretches())
        if mended := "; ".join(f"{count} {what}" for what, count in tally.items() if count):
            notes["rows"] = mended
            if any(count for what, count in tally.items() if "gaps" not in what):
                warn(f"In {self.path.name}, {mended}.")
        if not any(stretches):
            raise UserError(f"{self.path} has no two complete rows together. {mended}")
        return channels, left_out, stretches

    def _subjects(
        self,
        sheets: list[Sheet],
        roles: list[dict[str, str]],
        others: list[str],
        file_tags: list[Tags],
        left_out: dict[str, str],
    ) -> str | None:
        is_told = any(own.keys() & {"group", "split"} for own in [*roles, *file_tags])
        if is_told or self.roles["group"] is False or self.optional is not None:
            return None
        if self.channels:
            used = {*roles[0].values(), *others, *_named(sheets[0].head, self.channels)}
            left_out = columns.reasons(sheets, [n for n in sheets[0].head.names if n not in used])
        candidates = [name for name, why in left_out.items() if why in columns.MAY_BE_TAGS]
        candidates += [name for name in others if name.lower() == "id"]
        labels = [own.get("label", "") for own in file_tags]
        is_listed = self.tables and not any(labels) and "label" not in roles[0]
        return subject_column(sheets, roles, None if is_listed else labels, candidates)

    def _at_one_rate(self, files: list[list[Stretch]]) -> tuple[float | None, list[list[Stretch]]]:
        rates = [stretches[0].rate for stretches in files if stretches]
        known = sorted(rate for rate in rates if rate)
        if not known:
            return None, files
        if len(known) < len(rates):
            raise UserError(f"Only some files of {self.path} tell their rate. Set data.sfreq.")
        lowest = [rate for rate in known if rate < known[0] * (1 + _SAME_RATE)]
        rate = self.resample or lowest[len(lowest) // 2]
        odd = {own for own in known if abs(own / rate - 1) > _SAME_RATE}
        if odd and (self.optional or not self.resample):
            warn(
                f"Recordings at {listing(f'{own:g}' for own in sorted(odd))} Hz are resampled to {rate:g} Hz."
            )
        return rate, [
            [one.resampled(rate) if one.rate in odd else one for one in file] for file in files
        ]

    def _cut(
        self,
        sources: list[Source],
        tagger: Tagger,
        files: list[list[Stretch]],
        rate: float | None,
        notes: dict[str, str],
    ) -> Windows:
        unit, per_unit = ("s", rate) if rate else ("rows", 1.0)
        stretches = [stretch for file in files for stretch in file]
        length = None
        if self.window is None:
            length = default_window(stretches, rate, may_be_whole=not self.step)
        elif self.window != "whole":
            length = round(self.window * per_unit)
            if length < (2 if rate else 4):
                advice = "" if rate else " The table tells no rate: set data.sfreq or data.time."
                raise UserError(
                    f"data.window: {self.window:g} {unit} is too short a window.{advice}"
                )
        step = max(round(self.step * per_unit), 1) if self.step else length or 1
        windows = Windows(length, step)
        for source, file in zip(sources, files, strict=True):
            windows.add_file(source.name, file, tagger.tags(source))
        if not windows.names:
            longest = max(len(stretch.values) for stretch in stretches) / per_unit
            raise UserError(
                f"data.window is {self.window:g} {unit}, but the longest stretch of {self.path} "
                f"without a gap or a change of label has {longest:g} {unit}."
            )
        tagger.warn_of_missing_samples(windows.names)
        for name, tags in zip(windows.names, windows.tags, strict=True):
            tags |= tagger.listed(name)
        if self.optional is None:
            _refuse_lost_classes(windows, unit, per_unit)
        notes["rate"] = f"{rate:g} Hz" if rate else "unknown: set data.sfreq or data.time"
        notes["windows"] = f"each of the {len(stretches)} stretches is one sample"
        if length:
            notes["windows"] = (
                f"{length / per_unit:g} {unit} every {step / per_unit:g} {unit}, from {len(stretches)} "
                f"stretches, of which {len(windows.too_short)} are too short"
            )
        return windows


def _as_csv(frame: Any) -> str:
    """So that a data frame gives exactly what its file gives. An index of names or times is a column."""
    if frame.index.dtype.kind in "mM" and not frame.index.name:
        frame = frame.rename_axis("time")
    return str(frame.to_csv(index=any(name and name not in frame for name in frame.index.names)))


def _without_notes(files: list[Path]) -> list[Path]:
    """A .txt file beside CSV files is a README, unless OpenBCI's program wrote it."""
    spreadsheets = [file for file in files if file.suffix.lower() != ".txt"]
    exports = [file for file in files if file.suffix.lower() == ".txt" and _is_openbci(file)]
    return exports or spreadsheets or files


def _is_openbci(file: Path) -> bool:
    with reading(file), file.open("rb") as stream:
        return b"%OpenBCI" in stream.read(16)


def _sheet(head: Head, roles: dict[str, str], other_tags: list[str]) -> Sheet:
    sheet = Sheet(head, [*(name for role, name in roles.items() if role != "time"), *other_tags])
    if "Elements" in head.names and "RAW_TP9" in head.names:
        # Mind Monitor gives each blink a row of its own, between two time points.
        sheet.drop_rows(sheet.column("RAW_TP9").isna().to_numpy())
    return sheet


def _named(head: Head, channels: list[str]) -> list[str]:
    found = [columns.find_column(head, name) for name in channels]
    if missing := [name for name, column in zip(channels, found, strict=True) if not column]:
        raise columns.lacks(head, "channels", missing)
    if len(set(found)) < len(found):
        raise UserError(f"data.channels names a column twice: {listing(channels, 20)}.")
    return [column for column in found if column]


def _refuse_lost_classes(windows: Windows, unit: str, per_unit: float) -> None:
    """A class of one stretch could not be scored anyway, and may be a slip of the pen."""
    for name, lengths in windows.lost_classes().items():
        problem = (
            f"No stretch labelled {name!r} is as long as a window of {(windows.length or 0) / per_unit:g} "
            f"{unit}: the longest has {max(lengths) / per_unit:g} {unit}."
        )
        if len(lengths) > 1:
            raise UserError(f"{problem} Set a shorter data.window, or leave its labels empty.")
        warn(f"{problem} It is left out.")


def _ask_for_labels(windows: Windows, left_out: dict[str, str]) -> None:
    candidates = [
        name for name, why in left_out.items() if why not in ("empty", "a counter", "not EEG")
    ]
    if candidates and not any("label" in tags for tags in windows.tags):
        warn(f"No column is known to hold the labels: set data.label to {listing(candidates, 8)}.")
