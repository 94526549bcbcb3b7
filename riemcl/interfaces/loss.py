"""Losses, and the batch that they read."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

from torch import Tensor, nn

from riemcl.interfaces.encoder import Encoding
from riemcl.plugins.kinds import plugin_kind


@dataclass(frozen=True)
class LossBatch:
    """What a loss reads of B samples.

    Args:
        views: Two encodings in pretraining, the anchor first, and one in training with labels.
        labels: (B,) class numbers, and −1 where unknown.
        domains: (B,) the number of each sample's session.
    """

    views: tuple[Encoding, ...]
    labels: Tensor
    domains: Tensor


@plugin_kind("loss")
class Loss(nn.Module, ABC):
    """A module that gives a scalar to minimise.

    Attributes:
        needs: The names of the taps that it reads.
        needs_two_views: It is refused in `train.losses`.
        compares_matrices: It is refused in pretraining where views differ in their features only.
    """

    needs: tuple[str, ...] = ()
    needs_two_views: bool = False
    compares_matrices: bool = False

    @abstractmethod
    def forward(self, batch: LossBatch) -> Tensor:
        """The loss of a `batch`, as a tensor without axes."""
