"""A small record of where training samples lie, which tells how far a new one is from all of them."""

from __future__ import annotations

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import torch
from torch import Tensor

# These two are part of the stored format.
_SKETCH_SIZE = 256
_SKETCH_SEED = 0


@lru_cache(maxsize=16)
def _hashing(size: int) -> tuple[Tensor, Tensor]:
    random = np.random.RandomState(_SKETCH_SEED)  # the one generator that NumPy keeps frozen
    order, signs = random.permutation(size), 2.0 * random.randint(2, size=size) - 1
    return torch.from_numpy(order % _SKETCH_SIZE), torch.from_numpy(signs)


def sketch(features: Tensor) -> Tensor:
    """(N, at most 256) on the CPU, with nearly the distances of `features` (N, d): a count sketch."""
    features = features.detach().cpu()
    if features.shape[1] <= _SKETCH_SIZE:
        return features.double()
    buckets, signs = _hashing(features.shape[1])
    # Each bucket is a row, so that whole rows are added.
    sums = features.new_zeros(_SKETCH_SIZE, len(features))
    return sums.index_add_(0, buckets, (features * signs.to(features)).T.contiguous()).T.double()


@dataclass(frozen=True, eq=False)
class Landmarks:
    """Sketches (M, k) of some training samples, and the usual distance from one to the nearest other."""

    points: Tensor
    spacing: float

    @staticmethod
    def of(points: Tensor, groups: np.ndarray | None) -> Landmarks | None:
        """With groups, the spacing is that between them, as a new subject will meet it. None if all coincide."""
        apart = points.new_zeros(len(points), len(points))
        rows, columns = torch.triu_indices(len(points), len(points), 1)
        apart[rows, columns] = apart[columns, rows] = torch.pdist(points)  # exact for copies
        if groups is not None and len(np.unique(groups)) > 1:
            apart[torch.from_numpy(groups[:, None] == groups)] = torch.inf
        nearest = apart.masked_fill(apart == 0, torch.inf).amin(1)
        spacing = float(nearest.median())
        return Landmarks(points.float(), spacing) if np.isfinite(spacing) else None

    def distance(self, sketches: Tensor) -> Tensor:
        """(N,): from each sketch to the nearest landmark, in spacings."""
        return torch.cdist(sketches, self.points.double()).amin(1) / self.spacing
