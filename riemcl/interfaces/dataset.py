"""Datasets: what a reader hands to a run."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

import numpy as np

from riemcl.plugins.kinds import plugin_kind

Layout = Literal["spd", "channels_time", "time_channels", "frames"]


@dataclass(frozen=True)
class Data:
    """N recordings and what is known about each. Provisional.

    One recording is (n, n) under `spd`, (C, T) under `channels_time`, (T, C) under `time_channels`,
    and (T, H, W) or (T, H, W, 3) under `frames`. T may differ between recordings. Frames of 8 or 16
    unsigned bits are read as fractions of their range. `recordings` may load on access.

    A label of -1 or "" means unlabelled. `names` identify samples in messages and CSV files; the
    default is the index. `settled` holds options that reading decided, such as an image size or
    channel names: a model saves them, so that later input is read the same way.

    `channels` names a signal's C channels, and `positions` (C, 3) places them on the head, in metres.
    Samples that were cut from longer recordings have `sources`, the name of each one's recording, and
    `spans` (N, 2), its start and end there: in seconds where the rate is known, else in rows.
    `notes` are lines for `riemcl check`, by their heading.
    """

    recordings: Sequence[np.ndarray] | np.ndarray
    layout: Layout
    labels: Sequence[Any] | np.ndarray | None = None
    names: Sequence[str] | None = None
    groups: Sequence[Any] | np.ndarray | None = None
    domains: Sequence[Any] | np.ndarray | None = None
    is_train: Sequence[bool] | np.ndarray | None = None
    sfreq: float | None = None
    settled: dict[str, Any] = field(default_factory=dict)
    channels: Sequence[str] | None = None
    positions: np.ndarray | None = None
    sources: Sequence[str] | np.ndarray | None = None
    spans: np.ndarray | None = None
    notes: dict[str, str] = field(default_factory=dict)


@plugin_kind("dataset", supplied=frozenset())
class Dataset(ABC):
    """Reads recordings. The constructor only keeps its options. Provisional."""

    @classmethod
    def suits(cls, path: Path, files: Sequence[Path]) -> float:
        """How well this reader suits `data.path`. Where `data.name` is left out, the highest reads it.

        Args:
            path: A file or a folder that exists.
            files: That file, or the first few thousand files under that folder.

        Returns:
            0 if it cannot read them, 1 if it is made for them, and a number between if it would do.
        """
        return 0

    @abstractmethod
    def read(self) -> Data: ...
