"""Each channel's level and roughness, in which noise stands out even where a model's features blur it."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from riemcl.data.preprocessing import chunks
from riemcl.data.samples import Samples
from riemcl.model.landmarks import Landmarks, sketch

_LEAST_SPREAD = 0.05  # so that a figure that never varied in training cannot decide alone
_FLAT = 1e-6  # of the channels' mean variance


def _figures(samples: Samples, magnitude: float) -> Tensor:
    """(N, 2C): the logarithm of each channel's variance, and of its differences' share of that."""
    figures = np.empty((len(samples), 2 * samples.shape[0]))
    for chunk in chunks(samples):
        for length in np.unique(samples.lengths[chunk]):
            index = chunk[samples.lengths[chunk] == length]
            x = np.stack([samples.recording(one).T for one in index]) / magnitude
            variance = x.var(2)
            mean = variance.mean(1, keepdims=True)
            floor = _FLAT * np.where(mean > 0, mean, 1)
            roughness = (np.diff(x).var(2) + floor) / (variance + floor)
            figures[index] = np.hstack([variance + floor, roughness])
    return torch.from_numpy(np.log(figures))


@dataclass(frozen=True, eq=False)
class Texture:
    """Landmarks of those figures, each divided by its `spread` (2C,) in training."""

    spread: Tensor
    landmarks: Landmarks

    @staticmethod
    def of(samples: Samples, magnitude: float) -> Texture | None:
        if samples.layout not in ("channels_time", "time_channels"):
            return None
        figures = _figures(samples, magnitude)
        spread = figures.std(0, correction=0) + _LEAST_SPREAD
        landmarks = Landmarks.of(sketch(figures / spread), samples.groups)
        return Texture(spread, landmarks) if landmarks else None

    def distance(self, samples: Samples, magnitude: float) -> Tensor:
        return self.landmarks.distance(sketch(_figures(samples, magnitude) / self.spread))

    def tensors(self) -> dict[str, Tensor]:
        spacing = torch.tensor([self.landmarks.spacing], dtype=torch.float64)
        return {"spread": self.spread, "points": self.landmarks.points, "spacing": spacing}

    @staticmethod
    def restored(tensors: dict[str, Tensor]) -> Texture | None:
        if not tensors:
            return None
        return Texture(tensors["spread"], Landmarks(tensors["points"], float(tensors["spacing"])))
