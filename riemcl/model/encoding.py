"""Running an encoder over a feed's clean samples."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from riemcl.data.feed import Feed
from riemcl.interfaces.encoder import Encoder, Encoding
from riemcl.spd.holding import joined_early


@torch.no_grad()
def read_all(
    encoder: Encoder, feed: Feed, index: np.ndarray | None, read: Callable[[Encoding], Tensor]
) -> Tensor:
    """Something of each clean sample's encoding, such as its features or its logits."""
    return joined_early((read(encoder(x, domains)) for x, domains in feed.inputs(index)), torch.cat)


@torch.no_grad()
def calibrate(encoder: Encoder, feed: Feed) -> None:
    encoder.eval()
    encoder.calibrate(feed.inputs)
