"""Heads: from an encoding to class scores."""

from abc import ABC, abstractmethod

from torch import Tensor, nn

from riemcl.interfaces.encoder import Encoding
from riemcl.plugins.kinds import plugin_kind


@plugin_kind("head")
class Head(nn.Module, ABC):
    """Maps an `Encoding` to logits (B, classes).

    A head whose logits are affine in some fixed vectors may set `linear` and write the last three
    methods. On a frozen encoder, it is then fitted to convergence.
    """

    linear: bool = False

    @abstractmethod
    def forward(self, encoding: Encoding) -> Tensor: ...

    def vectors(self, encoding: Encoding) -> Tensor:
        """The vectors (B, d) in which the logits are affine."""
        raise NotImplementedError

    def logits(self, vectors: Tensor) -> Tensor:
        raise NotImplementedError

    def assign(self, weight: Tensor, bias: Tensor, center: Tensor) -> None:
        """Sets the parameters so that the logits are (vectors − center) · weightᵀ + bias."""
        raise NotImplementedError
