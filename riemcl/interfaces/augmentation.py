"""Augmentations: random changes that make two views of one sample."""

from abc import ABC, abstractmethod
from typing import Any, Literal

import torch

from riemcl.interfaces.dataset import Layout
from riemcl.plugins.kinds import plugin_kind

Stage = Literal["raw", "samples", "spd", "features"]


@plugin_kind("augmentation")
class Augmentation(ABC):
    """Changes a batch, drawing every random number from `generator`, and leaves its input as it is.

    `stage` says what x is: "raw", recordings (B, T, C) or (B, T, H, W); "samples", prepared vectors
    (B, T, n); "spd", matrices (B, n, n); "features", the encoder's vectors (B, d).
    With `low_rank` set, x is a `spd.Sets` at the first two stages and a `spd.Batch` at the third.
    """

    stage: Stage
    low_rank: bool = False
    layouts: tuple[Layout, ...] | None = None  # None: any
    changes_anchor: bool = False  # acts on both views even under `views: one`
    needs_both_views: bool = False

    @abstractmethod
    def __call__(self, x: Any, *, generator: torch.Generator) -> Any: ...

    def pair(self, first: Any, second: Any, *, generator: torch.Generator) -> tuple[Any, Any]:
        """Two views at once, for a `low_rank` augmentation whose draws depend on each other."""
        return self(first, generator=generator), self(second, generator=generator)
