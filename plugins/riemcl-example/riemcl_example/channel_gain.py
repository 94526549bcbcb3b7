import torch
from torch import Tensor

import riemcl


class ChannelGain(riemcl.Augmentation):
    """Gives each channel a random gain, whose logarithm has the standard deviation `sigma`."""

    stage = "spd"

    def __init__(self, sigma: float = 0.1) -> None:
        if sigma < 0:
            raise ValueError(f"sigma must be 0 or more, not {sigma:g}")
        self.sigma = sigma

    def __call__(self, x: Tensor, *, generator: torch.Generator) -> Tensor:
        # The generator lives on the CPU, wherever x is.
        gains = (self.sigma * torch.randn(x.shape[:2], generator=generator).to(x)).exp()
        return x * (gains[:, :, None] * gains[:, None, :])
