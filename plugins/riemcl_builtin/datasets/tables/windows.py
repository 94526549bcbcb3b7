"""Cuts stretches into the samples of a dataset."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from riemcl import Track, listing, place_windows, warn
from riemcl_builtin.datasets._csv import to_number
from riemcl_builtin.datasets._roles import UNLABELLED, Tags
from riemcl_builtin.datasets.tables.stretches import Stretch
from riemcl_builtin.datasets.tables.tracks import tracks_of


def default_window(
    stretches: Sequence[Stretch], rate: float | None, *, may_be_whole: bool
) -> int | None:
    """In rows: two seconds within reason, or None where the stretches are short trials already."""
    rows = int(np.clip(round(2 * rate), 32, 1024)) if rate else 128
    usual = np.median([len(stretch.values) for stretch in stretches])
    longest_trial = 2.5 * rows if rate else 1024
    are_trials = may_be_whole and len(stretches) > 1 and usual <= longest_trial
    return None if usual < rows or are_trials else rows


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

    def add_file(self, name: str, stretches: Sequence[Stretch], tags: Tags) -> None:
        sources = [f"{name}:{one.recording}" if one.recording else name for one in stretches]
        self.tracks += tracks_of(stretches, sources)
        rows = np.array([len(stretch.values) for stretch in stretches], dtype=int)
        self.too_short += [one for one in stretches if len(one.values) < (self.length or 0)]
        windows = place_windows(np.c_[0 * rows, rows], self.length or rows, self.step).tolist()
        for index, (number, start, end) in enumerate(windows):
            stretch = stretches[number]
            time = float(stretch.times[start])
            self.recordings.append(stretch.values[start:end])
            self.names.append(f"{name}#{index}")
            self.tags.append(tags | stretch.tags | _mean_target(stretch, slice(start, end)))
            self.sources.append(sources[number])
            self.spans.append((time, time + (end - start) / (stretch.rate or 1)))
            self.pieces.append(f"{name}:part {number + 1}")

    def warn_of_lost_labels(self) -> None:
        kept = {tags.get("label") for tags in self.tags}
        lost = {stretch.tags.get("label", "") for stretch in self.too_short} - kept - {""}
        if lost:
            warn(
                f"No stretch labelled {listing(map(repr, sorted(lost)))} is as long as data.window."
            )

    def keep_neighbours_together(self, *, quietly: bool) -> str | None:
        """Without subjects, makes a group of each recording or stretch, and says of which.

        Neighbouring windows are so alike that a test among them would flatter any model.
        """
        labels = [tags.get("label", "") for tags in self.tags]
        if len(set(self.pieces)) == len(self.pieces) or set(labels) <= set(UNLABELLED):
            return None
        if any("group" in tags or "split" in tags for tags in self.tags):
            return None
        numbers = [to_number(label) for label in set(labels) if label]
        if None not in numbers and (len(numbers) > 12 or any(n and n % 1 for n in numbers)):
            labels = ["a number to predict"] * len(labels)
        for what, groups in (("recording", self.sources), ("stretch", self.pieces)):
            groups_of = defaultdict(set)
            for label, group in zip(labels, groups, strict=True):
                groups_of[label].add(group)
            if all(len(own) > 1 for label, own in groups_of.items() if label not in UNLABELLED):
                for tags, group in zip(self.tags, groups, strict=True):
                    tags["group"] = group
                return what
        if not quietly:
            warn(
                "A class has only one stretch, so a test on its windows lies next to their training "
                "windows, and scores too high. Record each class at least twice."
            )
        return None


def _mean_target(stretch: Stretch, rows: slice) -> Tags:
    if stretch.targets is None:
        return {}
    mean = float(stretch.targets[rows].mean())
    return {"label": "" if np.isnan(mean) else repr(mean)}
