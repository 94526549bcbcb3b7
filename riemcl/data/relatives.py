"""Samples that are not independent: exact copies, and neighbouring windows of one recording."""

import hashlib
from collections.abc import Callable

import numpy as np

# Windows that only touch may overlap by this much, through rounding.
_SLACK = 1e-6
_LARGEST_SHARE = 1 / 10
_BLOCKS = 20
_CLOCK_ERROR = 0.02  # of a window's length


def originals(magnitudes: np.ndarray, recording: Callable[[int], np.ndarray]) -> np.ndarray:
    """For each sample, the first one with the same values. Only those of equal magnitude are read.

    Constant samples are alike by nature, and are no copies.
    """
    _, kind, counts = np.unique(magnitudes, return_inverse=True, return_counts=True)
    first: dict[bytes, int] = {}
    found = np.arange(len(magnitudes))
    for index in np.flatnonzero((counts[kind] > 1) & (magnitudes > 0)):
        found[index] = first.setdefault(hashlib.sha256(recording(index).data).digest(), index)
    return found


def _members(keys: np.ndarray, starts: np.ndarray) -> list[np.ndarray]:
    """The indices of each key, in time order."""
    order = np.lexsort((starts, keys))
    return np.split(order, np.flatnonzero(keys[order][1:] != keys[order][:-1]) + 1)


def overlapping_runs(sources: np.ndarray, spans: np.ndarray) -> np.ndarray:
    """For each window, the first of its run: a chain of windows that overlap."""
    runs = np.arange(len(sources))
    for members in _members(sources, spans[:, 0]):
        starts, ends = spans[members].T
        begins = np.r_[True, starts[1:] >= np.maximum.accumulate(ends)[:-1] - _SLACK]
        runs[members] = members[begins][begins.cumsum() - 1]
    return runs


def in_blocks(runs: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """The runs, with those that are too long to hold out cut into contiguous blocks."""
    blocks, size = runs.copy(), max(len(runs) // _BLOCKS, 2)
    for members in _members(runs, starts):
        if len(members) > max(_LARGEST_SHARE * len(runs), size):
            for block in np.array_split(members, len(members) // size):
                blocks[block] = block[0]
    return blocks


def overlapping(
    sources: np.ndarray, spans: np.ndarray, these: np.ndarray, others: np.ndarray
) -> np.ndarray:
    """Which of the windows `these` share some time with one of the windows `others`."""
    found = np.zeros(len(these), dtype=bool)
    for members in _members(sources[others], spans[others, 0]) if len(others) else ():
        starts, ends = spans[others[members]].T
        own = sources[these] == sources[others[members[0]]]
        begun = starts.searchsorted(spans[these[own], 1] - _SLACK)
        reach = np.r_[-np.inf, np.maximum.accumulate(ends)]
        found[own] = reach[begun] > spans[these[own], 0] + _SLACK
    return found


def joined(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Numbers the families that arise when each sample is tied to two others, given by index."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    count = len(first)
    ties = (np.tile(np.arange(count), 2), np.r_[first, second])
    graph = coo_array((np.ones(2 * count), ties), shape=(count, count))
    return connected_components(graph, directed=False)[1].astype(np.int64)


def stretches(sources: np.ndarray, spans: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """For each window, the first of its stretch: windows of one label that follow without a gap."""
    found = np.arange(len(sources))
    for members in _members(sources, spans[:, 0]):
        (starts, ends), own = spans[members].T, labels[members]
        begins = np.r_[True, (starts[1:] > ends[:-1] + _SLACK) | (own[1:] != own[:-1])]
        found[members] = members[begins][begins.cumsum() - 1]
    return found


def neighbours(sources: np.ndarray, spans: np.ndarray, labels: np.ndarray) -> np.ndarray | None:
    """As `stretches`, on a clock that is a little off. None where windows of two stretches overlap."""
    margin = _CLOCK_ERROR * np.diff(spans) * [-1, 1]
    found = stretches(sources, spans + margin, labels)
    return found if (found[overlapping_runs(sources, spans - margin)] == found).all() else None


def fewest_repeats(units: np.ndarray, labels: np.ndarray) -> int:
    """In how many units the rarest class lies, of those that lie in several; 1 unless two classes do."""
    pairs = np.unique(np.c_[np.unique(labels, return_inverse=True)[1], units], axis=0)
    counts = np.bincount(pairs[:, 0])
    return int(counts[counts > 1].min()) if (counts > 1).sum() > 1 else 1


def blocks_of(sources: np.ndarray, spans: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """For each labelled window, the first of those that are held out with it.

    A signal drifts, so neighbours of one label would give each other away: their stretch stays whole.
    Where that leaves nothing to learn from, long runs are cut into contiguous blocks.
    """
    found, are_numbers = neighbours(sources, spans, labels), labels.dtype.kind == "f"
    if are_numbers and (found is None or len(np.unique(found)) > len(found) / 2):
        found = neighbours(sources, spans, np.zeros(len(labels)))
    elif found is not None and (
        len(np.unique(found)) > 3 if are_numbers else fewest_repeats(found, labels) > 1
    ):
        return found
    return in_blocks(overlapping_runs(sources, spans) if found is None else found, spans[:, 0])
