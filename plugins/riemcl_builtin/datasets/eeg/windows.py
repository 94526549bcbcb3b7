"""Labels the windows of a continuous recording by its annotations."""

from collections import Counter, defaultdict
from itertools import pairwise

from riemcl import place_windows
from riemcl_builtin.datasets.eeg.events import Event

_BAD = ""  # no class has this name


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
    clean = [run for run in runs if _BAD not in run[2]]
    windows = place_windows([run[:2] for run in clean], length, hop).tolist()
    return [(begin + start / sfreq, clean[run][2]) for run, start, _ in windows]
