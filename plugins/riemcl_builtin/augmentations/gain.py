import torch

from riemcl import spd
from riemcl_builtin.augmentations.noise import normal
from riemcl_builtin.augmentations.on_signals import SignalAugmentation, Spread, channel_means


class Gain(SignalAugmentation):
    """Scales each channel about its mean by a random factor.

    Args:
        shared: The spread of the factor's logarithm that all channels of a recording share.
        own: The spread of each channel's own.
    """

    def __init__(self, *, shared: Spread = 0.2, own: Spread = 0.2) -> None:
        self.shared, self.own = shared, own

    def change(self, sets: spd.Sets, generator: torch.Generator) -> spd.Sets:
        means = channel_means(sets)
        shared = self.shared * normal(means.real, generator, len(means), 1, 1)
        gains = (shared + self.own * normal(means.real, generator)).exp()
        return sets.with_values(means + gains * (sets.values - means))
