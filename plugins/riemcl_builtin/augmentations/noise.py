"""Random tensors shaped after another."""

import torch
from torch import Tensor


def normal(like: Tensor, generator: torch.Generator, *shape: int) -> Tensor:
    # torch draws float32 several times faster, and noise needs no more digits.
    return torch.randn(shape or like.shape, generator=generator, dtype=torch.float32).to(like)


def uniform(like: Tensor, generator: torch.Generator, *shape: int) -> Tensor:
    return torch.rand(shape or like.shape, generator=generator, dtype=torch.float64).to(like.device)
