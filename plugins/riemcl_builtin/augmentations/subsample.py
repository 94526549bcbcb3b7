import torch
from torch import Tensor

from riemcl import spd
from riemcl_builtin.augmentations.noise import uniform
from riemcl_builtin.augmentations.on_sets import Selection


class Subsample(Selection):
    """Keeps a random `fraction` of a set's vectors, such as frames. `disjoint` views share none."""

    def positions(self, sets: spd.Sets, generator: torch.Generator) -> Tensor:
        mask = sets.mask()
        return uniform(mask, generator).masked_fill(~mask, 2).argsort(1)

    def disjoint_positions(
        self, sets: spd.Sets, generator: torch.Generator
    ) -> tuple[Tensor, Tensor]:
        order = self.positions(sets, generator)
        backwards = sets.lengths[:, None] - 1 - torch.arange(order.shape[1], device=order.device)
        return order, order.gather(1, backwards.clamp_min(0))
