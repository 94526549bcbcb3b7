"""Places windows in a continuous recording."""

from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import pairwise

from riemcl_builtin.datasets.eeg.events import Event


def place_windows(
    piece: tuple[float, float],
    labelled: list[Event],
    bad: list[Event],
    sfreq: float,
    length: int,
    hop: int,
) -> Iterator[tuple[float, tuple[str, ...]]]:
    """Each window's start in seconds, and the names of the events that cover it.

    Windows of `length` samples follow each other by `hop`. They start anew after each bad stretch
    and wherever the label changes.
    """
    begin, end = piece
    count = round((end - begin) * sfreq)

    def samples(event: Event) -> tuple[int, int]:
        first = round((event.onset - begin) * sfreq)
        last = round((event.onset + event.duration - begin) * sfreq)
        return min(max(first, 0), count), min(max(last, 0), count)

    runs = _label_runs([(*samples(event), event.name) for event in labelled], count)
    run_starts = [start for start, _, _ in runs]
    spoilt = [samples(event) for event in bad]
    edges = {0, count, *(edge for stretch in spoilt for edge in stretch)}
    for first, last in pairwise(sorted(edges.union(run_starts))):
        if last - first < length or any(low <= first < high for low, high in spoilt):
            continue
        _, _, names = runs[bisect_right(run_starts, first) - 1]
        for start in range(first, last - length + 1, hop):
            yield begin + start / sfreq, names


def _label_runs(
    stretches: list[tuple[int, int, str]], count: int
) -> list[tuple[int, int, tuple[str, ...]]]:
    """Parts 0 to `count` into the longest runs that the same names cover."""
    changes: dict[int, Counter[str]] = defaultdict(Counter)
    for start, end, name in stretches:
        changes[start][name] += 1
        changes[end][name] -= 1
    active: Counter[str] = Counter()
    runs: list[tuple[int, int, tuple[str, ...]]] = []
    for start, end in pairwise(sorted({0, count, *changes})):
        active.update(changes[start])
        names = tuple(sorted(+active))
        if runs and runs[-1][2] == names:
            start = runs.pop()[0]
        runs.append((start, end, names))
    return runs
