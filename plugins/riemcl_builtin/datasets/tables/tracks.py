"""Joins a table's stretches again where only the label parted them."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from riemcl import Track
from riemcl_builtin.datasets._tagging import known_labels, spelt_alike
from riemcl_builtin.datasets.tables.stretches import Stretch


def unbroken_runs(stretches: Sequence[Stretch]) -> list[Sequence[Stretch]]:
    firsts = [index for index, stretch in enumerate(stretches) if not stretch.follows]
    return [stretches[first:end] for first, end in pairwise([*firsts, len(stretches)])]


def tracks_of(name: str, stretches: Sequence[Stretch]) -> list[Track]:
    """Of the file `name`."""
    tracks = []
    for own in unbroken_runs(stretches):
        rows = np.cumsum([0, *(len(one.values) for one in own[:-1])]).tolist()
        tracks.append(
            Track(
                own[0].source(name),
                _joined([one.values for one in own]),
                _joined([one.times for one in own]),
                {row: one.tags.get("label", "") for row, one in zip(rows, own, strict=True)},
            )
        )
    return tracks


def labelled_as(tracks: Sequence[Track], given: Sequence[str]) -> list[Track]:
    """With their labels spelt as those of the windows, which were `given` these."""
    texts = [*given, *{label for track in tracks for label in track.labels.values()} - set(given)]
    spelling = dict(zip(texts, spelt_alike("labels", known_labels(texts)), strict=True))
    return [
        replace(track, labels={row: spelling[label] for row, label in track.labels.items()})
        for track in tracks
    ]


def _joined(parts: list[np.ndarray]) -> np.ndarray:
    return parts[0] if len(parts) == 1 else np.concatenate(parts)
