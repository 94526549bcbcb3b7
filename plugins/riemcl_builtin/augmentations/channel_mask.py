from typing import Annotated

import torch
from pydantic import Field

from riemcl import spd
from riemcl_builtin.augmentations.noise import uniform
from riemcl_builtin.augmentations.on_signals import SignalAugmentation, channel_means


class ChannelMask(SignalAugmentation):
    """Holds each channel at its mean with this `probability`. One channel always stays."""

    def __init__(self, *, probability: Annotated[float, Field(ge=0, le=1)] = 0.15) -> None:
        self.probability = probability

    def change(self, sets: spd.Sets, generator: torch.Generator) -> spd.Sets:
        means = channel_means(sets)
        lots = uniform(means, generator)
        masked = (lots < self.probability) & (lots < lots.amax(-1, keepdim=True))
        return sets.with_values(torch.where(masked, means, sets.values))
