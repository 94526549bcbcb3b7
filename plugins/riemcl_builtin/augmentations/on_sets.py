"""What the augmentations of sets share."""

from abc import abstractmethod
from typing import Annotated

import torch
from pydantic import Field
from torch import Tensor

from riemcl import Augmentation, Stage, spd

Fraction = Annotated[float, Field(gt=0, le=1)]


class SetAugmentation(Augmentation):
    """Works on padded sets, and on plain (B, T, ...) tensors too."""

    stage: Stage = "samples"
    low_rank = True

    @abstractmethod
    def change(self, sets: spd.Sets, generator: torch.Generator) -> spd.Sets: ...

    def __call__(self, x: Tensor | spd.Sets, *, generator: torch.Generator) -> Tensor | spd.Sets:
        return (
            self.change(spd.Sets.of(x), generator).values
            if isinstance(x, Tensor)
            else self.change(x, generator)
        )


class Selection(SetAugmentation):
    """Keeps a fraction of each set. With `disjoint`, the two views share no member."""

    def __init__(self, *, fraction: Fraction = 0.5, disjoint: bool = False) -> None:
        if disjoint and fraction > 0.5:
            raise ValueError(
                f"two disjoint views cannot each keep {fraction:g}: fraction must be at most 0.5"
            )
        self.fraction, self.needs_both_views = fraction, disjoint

    def kept(self, sets: spd.Sets) -> Tensor:
        """A covariance needs two vectors, so sets of fewer than four overlap even when disjoint."""
        least = 2 if sets.values.ndim == 3 else 1
        return (sets.lengths.double() * self.fraction).long().clamp_min(least).minimum(sets.lengths)

    @abstractmethod
    def positions(self, sets: spd.Sets, generator: torch.Generator) -> Tensor:
        """(B, T'): the members of one view."""

    @abstractmethod
    def disjoint_positions(
        self, sets: spd.Sets, generator: torch.Generator
    ) -> tuple[Tensor, Tensor]: ...

    def change(self, sets: spd.Sets, generator: torch.Generator) -> spd.Sets:
        return sets.take(self.positions(sets, generator), self.kept(sets))

    def pair(
        self, first: spd.Sets, second: spd.Sets, *, generator: torch.Generator
    ) -> tuple[spd.Sets, spd.Sets]:
        if not self.needs_both_views:
            return super().pair(first, second, generator=generator)
        shorter = spd.Sets(first.values, first.lengths.minimum(second.lengths))
        one, other = self.disjoint_positions(shorter, generator)
        return first.take(one, self.kept(shorter)), second.take(other, self.kept(shorter))
