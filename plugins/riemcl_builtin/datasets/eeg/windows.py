"""Labels the windows of a continuous recording by its annotations."""

from collections import Counter, defaultdict
from itertools import pairwise

import numpy as np

from riemcl import Track, place_windows
from riemcl_builtin.datasets.eeg.events import Event

_BAD = ""  # no class has this name


def _clean_runs(
    piece: tuple[float, float], labelled: list[Event], bad: list[Event], sfreq: float
) -> list[tuple[int, int, tuple[str, ...]]]:
    """The longest runs of samples that the same names cover, and nothing bad."""
    begin, end = piece
    count = round((end - begin) * sfreq)
    changes: dict[int, Counter[str]] = defaultdict(Counter)
    for event, name in [*((one, one.name) for one in labelled), *((one, _BAD) for one in bad)]:
        for time, change in ((event.onset, 1), (event.onset + event.duration, -1)):
            changes[min(max(round((time - begin) * sfreq), 0), count)][name] += change
    active: Counter[str] = Counter()
    runs: list[tuple[int, int, tuple[str, ...]]] = []
    for first, last in pairwise(sorted({0, count, *changes})):
        active.update(changes[first])
        names = tuple(sorted(+active))
        goes_on = runs and runs[-1][2] == names and _BAD not in changes[first]
        runs.append((runs.pop()[0] if goes_on else first, last, names))
    return [run for run in runs if _BAD not in run[2]]


def labelled_windows(
    piece: tuple[float, float],
    labelled: list[Event],
    bad: list[Event],
    sfreq: float,
    length: int,
    hop: int,
) -> list[tuple[float, tuple[str, ...]]]:
    """Each window's start in seconds, and the names of the events that cover it.

    Windows of `length` samples follow each other by `hop`. They start anew after each bad stretch
    and wherever the label changes.
    """
    clean = _clean_runs(piece, labelled, bad, sfreq)
    windows = place_windows([run[:2] for run in clean], length, hop).tolist()
    return [(piece[0] + start / sfreq, clean[run][2]) for run, start, _ in windows]


def labelled_tracks(
    name: str,
    begin: float,
    values: np.ndarray,
    labelled: list[Event],
    bad: list[Event],
    sfreq: float,
) -> list[Track]:
    """A piece's `values` (T, C), which start at `begin` seconds, parted at its bad stretches."""
    runs = _clean_runs((begin, begin + len(values) / sfreq), labelled, bad, sfreq)
    breaks = [k for k, run in enumerate(runs) if not k or run[0] != runs[k - 1][1]]
    tracks = []
    for own in (runs[first:end] for first, end in pairwise([*breaks, len(runs)])):
        first, end = own[0][0], own[-1][1]
        labels = {row - first: names[0] if len(names) == 1 else "" for row, _, names in own}
        tracks.append(Track(name, values[first:end], begin + np.arange(first, end) / sfreq, labels))
    return tracks
