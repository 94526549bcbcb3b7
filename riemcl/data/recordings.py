"""Recordings that differ from those that were read, without a change to the reader's own arrays."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from riemcl.interfaces.dataset import Layout

Recordings = Sequence[np.ndarray] | np.ndarray


def time_first(recording: np.ndarray, layout: Layout) -> np.ndarray:
    values = np.asarray(recording)
    if layout == "frames" and values.dtype in (np.uint8, np.uint16):
        return values / np.iinfo(values.dtype).max
    values = values.T if layout == "channels_time" else values
    return np.array(values, dtype=complex if values.dtype.kind == "c" else float, order="C")


def laid_out(x: np.ndarray, layout: Layout) -> np.ndarray:
    """Undoes `time_first`."""
    return x.T if layout == "channels_time" else x


class Computed(Sequence[np.ndarray]):
    """Each recording is made when it is read."""

    def __init__(self, count: int, make: Callable[[int], np.ndarray]) -> None:
        self._count, self._make = count, make

    def __len__(self) -> int:
        return self._count

    def __getitem__(self, row: Any) -> Any:
        return self._make(range(self._count)[row])


def is_mapped(recordings: Recordings) -> bool:
    """Whether they stay on disk, and so may be too many to copy."""
    return isinstance(recordings, Computed) or isinstance(recordings[0], np.memmap)


def stacked(recordings: list[np.ndarray]) -> Recordings:
    """One array where their shapes allow it, which is faster to read from."""
    return np.stack(recordings) if len({one.shape for one in recordings}) == 1 else recordings


def with_rows(recordings: Recordings, changed: Mapping[int, np.ndarray]) -> Recordings:
    if not changed:
        return recordings
    return [changed.get(row, recordings[row]) for row in range(len(recordings))]
