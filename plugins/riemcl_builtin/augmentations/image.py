import torch
from pydantic import NonNegativeInt
from torch import Tensor

from riemcl import spd
from riemcl_builtin.augmentations.on_sets import SetAugmentation


def _reflected(index: Tensor, size: int) -> Tensor:
    index = index.remainder(2 * size)
    return torch.minimum(index, 2 * size - 1 - index)


class Image(SetAugmentation):
    """Random left-right `flips`, `quarter_turns`, and shifts of up to `shift` pixels with mirrored edges.

    A whole set moves alike, unless `per_frame` draws for each frame.
    """

    stage = "raw"
    layouts = ("frames",)

    def __init__(
        self, *, flips: bool = True, quarter_turns: bool = False, shift: NonNegativeInt = 1, per_frame: bool = False
    ) -> None:
        self.flips, self.quarter_turns, self.shift, self.per_frame = flips, quarter_turns, shift, per_frame

    def change(self, sets: spd.Sets, generator: torch.Generator) -> spd.Sets:
        count, length, height, width = sets.values.shape[:4]
        if self.quarter_turns and height != width:
            raise ValueError(f"quarter_turns needs square frames, not {height}×{width}: set data.size")

        def draw(low: int, high: int) -> Tensor:
            shape = (count, length if self.per_frame else 1, 1, 1)
            return torch.randint(low, high + 1, shape, generator=generator)

        row = _reflected(torch.arange(height)[:, None] + draw(-self.shift, self.shift), height)
        column = _reflected(torch.arange(width) + draw(-self.shift, self.shift), width)
        if self.flips:
            column = torch.where(draw(0, 1) == 1, width - 1 - column, column)
        if self.quarter_turns:
            half_turn = draw(0, 1) == 1
            row = torch.where(half_turn, height - 1 - row, row)
            column = torch.where(half_turn, width - 1 - column, column)
            source = torch.where(draw(0, 1) == 1, column * width + (width - 1 - row), row * width + column)
        else:
            source = row * width + column
        pixels = sets.values.reshape(count, length, height * width, -1)
        source = source.flatten(2)[..., None].to(pixels.device).expand_as(pixels)
        return spd.Sets(pixels.gather(2, source).reshape(sets.values.shape), sets.lengths)
