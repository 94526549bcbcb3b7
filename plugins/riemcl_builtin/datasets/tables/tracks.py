"""Joins a table's stretches again where only the label parted them."""

from collections.abc import Sequence

import numpy as np

from riemcl import Track
from riemcl_builtin.datasets._tagging import known_labels
from riemcl_builtin.datasets.tables.stretches import Stretch


def tracks_of(stretches: Sequence[Stretch], sources: Sequence[str]) -> list[Track]:
    """Of one file's stretches, each with the name of its recording."""
    labels = known_labels([stretch.tags.get("label", "") for stretch in stretches])
    firsts = [index for index, stretch in enumerate(stretches) if not stretch.follows]
    tracks = []
    for first, end in zip(firsts, [*firsts[1:], len(stretches)], strict=False):
        own = stretches[first:end]
        rows = np.cumsum([0, *(len(one.values) for one in own[:-1])]).tolist()
        tracks.append(
            Track(
                sources[first],
                _joined([one.values for one in own]),
                _joined([one.times for one in own]),
                dict(zip(rows, labels[first:end], strict=True)),
            )
        )
    return tracks


def _joined(parts: list[np.ndarray]) -> np.ndarray:
    return parts[0] if len(parts) == 1 else np.concatenate(parts)
