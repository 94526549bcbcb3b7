import torch

from riemcl import spd
from riemcl_builtin.augmentations.noise import normal
from riemcl_builtin.augmentations.on_signals import SignalAugmentation, Spread, channel_means


class Offset(SignalAugmentation):
    """Adds a random constant to each channel, with `spread` times the channel's own spread."""

    def __init__(self, *, spread: Spread = 0.4) -> None:
        self.spread = spread

    def change(self, sets: spd.Sets, generator: torch.Generator) -> spd.Sets:
        centred = sets.with_values(sets.values - channel_means(sets)).values
        spreads = channel_means(spd.Sets(centred.abs().square(), sets.lengths)).sqrt()
        return sets.with_values(sets.values + self.spread * spreads * normal(spreads, generator))
