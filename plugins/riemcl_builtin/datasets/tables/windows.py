"""Cuts stretches into the samples of a dataset."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from statistics import median_low

import numpy as np

from riemcl import Track, UserError, place_windows
from riemcl_builtin.datasets._roles import UNLABELLED, Tags
from riemcl_builtin.datasets.tables.grouping import are_targets
from riemcl_builtin.datasets.tables.stretches import Stretch
from riemcl_builtin.datasets.tables.tracks import tracks_of

_FEWEST_ROWS = 8


def _lengths(stretches: Sequence[Stretch]) -> dict[str, list[int]]:
    """By class. Numbers to predict have none."""
    lengths = defaultdict(list)
    for stretch in stretches:
        if (label := stretch.tags.get("label", "")).lower() not in UNLABELLED:
            lengths[label].append(len(stretch.values))
    return {} if are_targets(lengths) and len(lengths) > len(stretches) / 2 else lengths


def default_window(
    stretches: Sequence[Stretch], rate: float | None, *, may_be_whole: bool
) -> int | None:
    """In rows: two seconds within reason, or less, so that most stretches of each class hold one.

    None where the stretches are short trials already.
    """
    rows = int(np.clip(round(2 * rate), 32, 1024)) if rate else 128
    usual = np.median([len(stretch.values) for stretch in stretches])
    longest_trial = 2.5 * rows if rate else 1024
    are_trials = may_be_whole and len(stretches) > 1 and usual <= longest_trial
    if usual < 4:
        raise UserError(
            f"The rows fall into stretches of about {usual:g}, parted by gaps in time or by their tags. If "
            "sensors take turns in them, add a column that names each row's. Otherwise check data.time, "
            "data.label and data.recording, or set data.window=whole."
        )
    if usual < rows or are_trials:
        return None
    repeated = [median_low(own) for own in _lengths(stretches).values() if len(own) > 1]
    return min([rows, *(length for length in repeated if length >= _FEWEST_ROWS)])


@dataclass
class Windows:
    """One entry for each sample. `length` and `step` are rows; without a length a stretch is one sample."""

    length: int | None
    step: int
    recordings: list[np.ndarray] = field(default_factory=list)
    names: list[str] = field(default_factory=list)
    tags: list[Tags] = field(default_factory=list)
    sources: list[str] = field(default_factory=list)
    spans: list[tuple[float, float]] = field(default_factory=list)
    pieces: list[str] = field(default_factory=list)  # the stretch that each was cut from
    too_short: list[Stretch] = field(default_factory=list)
    tracks: list[Track] = field(default_factory=list)
    settled: dict[str, float | str] = field(default_factory=dict)  # options that cutting decided

    def add_file(self, name: str, stretches: Sequence[Stretch], tags: Tags) -> None:
        self.tracks += tracks_of(name, stretches)
        rows = np.array([len(stretch.values) for stretch in stretches], dtype=int)
        self.too_short += [one for one in stretches if len(one.values) < (self.length or 0)]
        windows = place_windows(np.c_[0 * rows, rows], self.length or rows, self.step).tolist()
        for index, (number, start, end) in enumerate(windows):
            stretch, piece = stretches[number], f"{name}:part {number + 1}"
            self._add(name, index, stretch, slice(start, end), tags, piece)

    def add_trials(self, name: str, trials: Iterable[tuple[int, Stretch]], tags: Tags) -> None:
        """A label that the whole file has outranks its markers, which then only place the trials."""
        for number, trial in trials:
            self._add(name, number, trial, slice(0, len(trial.values)), tags, trial.source(name))
            self.tags[-1] |= {"label": tags["label"]} if tags.get("label") else {}

    def _add(
        self, name: str, number: int, stretch: Stretch, rows: slice, tags: Tags, piece: str
    ) -> None:
        times = stretch.times
        end = times[rows.stop] if rows.stop < len(times) else times[-1] + 1 / (stretch.rate or 1)
        self.recordings.append(stretch.values[rows])
        self.names.append(f"{name}#{number}")
        self.tags.append(tags | stretch.tags | _mean_target(stretch, rows))
        self.sources.append(stretch.source(name))
        self.spans.append((float(times[rows.start]), float(end)))
        self.pieces.append(piece)

    def lost_classes(self) -> dict[str, list[int]]:
        """The lengths of the stretches of each class that no window has."""
        kept = {tags.get("label") for tags in self.tags}
        if are_targets(filter(None, kept)):
            return {}
        return {name: own for name, own in _lengths(self.too_short).items() if name not in kept}


def _mean_target(stretch: Stretch, rows: slice) -> Tags:
    if stretch.targets is None:
        return {}
    mean = float(stretch.targets[rows].mean())
    return {"label": "" if np.isnan(mean) else repr(mean)}
