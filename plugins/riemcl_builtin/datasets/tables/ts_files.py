"""The .ts files of aeon, sktime and the UEA and UCR archives."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from riemcl import Data, Dataset, UserError, listing, warn
from riemcl_builtin.datasets._csv import open_text
from riemcl_builtin.datasets._files import Source, compose_accents, find_files, with_suffix
from riemcl_builtin.datasets._guards import MemoryBudget
from riemcl_builtin.datasets._options import Tables
from riemcl_builtin.datasets._relabelling import relabelled
from riemcl_builtin.datasets._table import as_paths

_ADVICE = "Give a .ts file, or the folder that holds NAME_TRAIN.ts and NAME_TEST.ts."
_SPLIT = re.compile(r"_(train|test)\.ts$", re.IGNORECASE)
_STAMPED_VALUE = re.compile(r"\([^()]*,([^(),]*)\)")


class TsFiles(Dataset):
    """A .ts file of aeon or sktime, or a folder in which NAME_TRAIN.ts and NAME_TEST.ts give the split.

    Series may differ in length. Time stamps are passed over, and so is padding with missing values.
    `table` (a CSV file, or several) gives labels to cases such as NAME_TRAIN.ts#0.
    """

    def __init__(self, *, path: Path, table: Tables = None) -> None:
        self.path = Path(path)
        self.tables = as_paths(table)

    @classmethod
    def suits(cls, path: Path, files: Sequence[Path]) -> float:
        return bool(with_suffix(files, (".ts",)))

    def read(self) -> Data:
        sources = self._find()
        budget = MemoryBudget("Save the series as .npy files in a folder: those are mapped.")
        recordings, labels, names, is_train = [], [], [], []
        for source in sources:
            budget.spend(source.path.stat().st_size, source.path)
            cases = list(_cases(source.path))
            if not cases:
                raise UserError(f"{source.path} holds no series below a line '@data'.")
            recordings += [series for series, _ in cases]
            labels += [label for _, label in cases]
            names += [source.sample_name(index) for index in range(len(cases))]
            is_train += [_split(source) == "train"] * len(cases)
        notes = {}
        if "-1" in labels:
            labels = ["-1.0" if label == "-1" else label for label in labels]
            notes["labels"] = "the class -1 is named -1.0, since -1 means no label"
        data = Data(
            recordings,
            "channels_time",
            labels=None if all(label == "" for label in labels) else labels,
            names=names,
            is_train=is_train if len(set(is_train)) == 2 else None,
            notes=notes,
        )
        return relabelled(data, self.tables)

    def _find(self) -> list[Source]:
        sources = find_files(self.path, (".ts",), _ADVICE)
        problems = {_SPLIT.sub("", source.name).lower() for source in sources}
        if len(problems) > 1 and any(map(_split, sources)):
            raise UserError(
                f"data.path: {self.path} holds several problems: {listing(sorted(problems))}. {_ADVICE}"
            )
        partner = self.path.with_name(self.path.name.replace("_TRAIN", "_TEST"))
        if partner != self.path and partner.is_file():
            warn(
                f"{partner.name} is not read. To test on it, set data.path to the folder of both files."
            )
        return sorted(sources, key=lambda source: _split(source) != "train")


def _split(source: Source) -> str | None:
    found = _SPLIT.search(source.name)
    return found[1].lower() if found else None


def _cases(path: Path) -> Iterator[tuple[np.ndarray, str | float]]:
    """Each series as (C, T), with its class, its number, or ""."""
    header: dict[str, list[str]] = {}
    with open_text(path) as file:
        for number, line in enumerate(file, 1):
            line = compose_accents(line.strip())
            if not line or line[0] in "#%":
                continue
            try:
                if "data" in header:
                    yield _case(line, header)
                elif line[0] == "@":
                    key, *values = line[1:].split() or [""]
                    header[key.lower()] = values
                else:
                    raise ValueError(f"expected a line that starts with @ or #, not {line[:30]!r}")
            except ValueError as error:
                raise UserError(f"{path}, line {number}: {error}.") from error


def _case(line: str, header: dict[str, list[str]]) -> tuple[np.ndarray, str | float]:
    def says(key: str) -> bool:
        return [word.lower() for word in header.get(key, [])[:1]] == ["true"]

    if says("timestamps"):
        line = _STAMPED_VALUE.sub(r"\1", line)
    parts = line.split(":")
    label: str | float = ""
    if says("targetlabel"):
        label = float(parts.pop().replace("?", "nan"))
    elif says("classlabel"):
        label = _declared(parts.pop().strip(), header["classlabel"][1:])
    channels = [np.array(part.replace("?", "nan").split(","), dtype=float) for part in parts]
    lengths = {len(channel) for channel in channels}
    if len(lengths) != 1:
        raise ValueError(
            f"the channels of a series need one length, not {listing(sorted(lengths))}"
        )
    series = np.stack(channels)
    measured = np.flatnonzero(~np.isnan(series).all(axis=0))
    return series[:, measured[0] : measured[-1] + 1] if len(measured) else series, label


def _declared(label: str, classes: list[str]) -> str:
    if label in ("?", ""):
        return ""
    alike = [name for name in classes if name.lower() == label.lower()]
    if classes and not alike:
        raise ValueError(f"the class {label[:30]!r} is not among those of @classLabel")
    return alike[0] if len(alike) == 1 else label
