"""Losses, and the batch that they read."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

from torch import Tensor, nn

from riemcl.interfaces.encoder import Encoding
from riemcl.plugins.kinds import plugin_kind


@dataclass(frozen=True)
class LossBatch:
    """Two `views` in pretraining, the anchor first, and one with labels. `labels` is −1 where unknown."""

    views: tuple[Encoding, ...]
    labels: Tensor
    domains: Tensor


@plugin_kind("loss")
class Loss(nn.Module, ABC):
    """A scalar to minimise. `needs` names the taps that it reads."""

    needs: tuple[str, ...] = ()
    needs_two_views: bool = False  # refused in `train.losses`
    compares_matrices: bool = (
        False  # refused in pretraining where views differ in their features only
    )

    @abstractmethod
    def forward(self, batch: LossBatch) -> Tensor: ...
