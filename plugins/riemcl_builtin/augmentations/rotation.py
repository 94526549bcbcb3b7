import math
from typing import Literal

import torch

from riemcl import spd
from riemcl_builtin.augmentations.noise import normal
from riemcl_builtin.augmentations.on_signals import SignalAugmentation, Spread


class Rotation(SignalAugmentation):
    """Turns all of a recording's vectors by one random rotation, as a sensor worn askew would.

    Args:
        angle: The spread of the angle about each axis, in radians.
        axes: Each run of this many channels is one vector, such as x, y, z. Channels left over stay.
    """

    def __init__(self, *, angle: Spread = 0.25, axes: Literal[2, 3] = 3) -> None:
        self.angle, self.axes = angle, axes

    def change(self, sets: spd.Sets, generator: torch.Generator) -> spd.Sets:
        values = sets.values
        draws = normal(values.real, generator, len(values), self.axes, self.axes)
        turns = torch.matrix_exp(self.angle / math.sqrt(2) * (draws - draws.mT)).to(values)
        whole = values.shape[-1] // self.axes * self.axes
        vectors = values[..., :whole].unflatten(-1, (whole // self.axes, self.axes))
        turned = (vectors.flatten(1, 2) @ turns).reshape(*values.shape[:2], whole)
        return spd.Sets(torch.cat([turned, values[..., whole:]], -1), sets.lengths)
