"""What `tangent` and `mdm` share."""

from collections.abc import Iterable
from functools import reduce
from operator import add

import torch
from torch import Tensor

from riemcl import spd

Matrices = spd.Dense | spd.LowRank
# The norm of the mean tangent vector at which a baseline's mean is close enough.
_TOLERANCE = 1e-2


def working_copy(batch: Matrices) -> Matrices:
    """A copy to work on, so that the batch does not keep its n×n results."""
    return batch.scaled(torch.ones_like(batch.floor))


def roots_of(batches: Iterable[Matrices]) -> Tensor:
    return torch.cat([spd.square_root_factor(working_copy(batch).dense()) for batch in batches])


def mean_whitener(batches: list[Matrices]) -> Tensor:
    mean_log = None
    if all(isinstance(batch, spd.LowRank) for batch in batches):
        mean_log = reduce(add, (spd.logm(working_copy(batch)).sum(0) for batch in batches)) / sum(
            map(len, batches)
        )
    return spd.whitener_of_mean(roots_of(batches), _TOLERANCE, mean_log=mean_log)


def log_vectors(batch: Matrices) -> Tensor:
    return spd.vectorize(spd.logm(working_copy(batch)))
