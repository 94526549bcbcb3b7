"""Warnings about numbers that would spoil a fit."""

import numpy as np
import torch

from riemcl.data.feed import Feed
from riemcl.errors import warn
from riemcl.interfaces.encoder import Encoder
from riemcl.spd.holding import condition_numbers
from riemcl.training.encoding import read_all

# Past this ratio of the top eigenvalue to the ridge, float32 gives finite but wrong gradients.
_FLOAT32_RATIO = 1e6


def warn_about_float32(feed: Feed) -> None:
    batches = feed.matrices(np.arange(len(feed)))
    ratio = max(float(condition_numbers(batch).max()) for batch in batches)
    if ratio > _FLOAT32_RATIO:
        warn(
            f"float32 is not safe here: the top eigenvalue is {ratio:.1e} times the smallest, so gradients "
            "may be wrong. Use dtype=float64, or a larger ridge."
        )


def warn_about_collapse(encoder: Encoder, feed: Feed) -> None:
    some = np.unique(np.linspace(0, len(feed) - 1, 32).astype(int))
    features = read_all(encoder, feed, some, lambda encoding: encoding.features)
    if (
        len(some) > 1
        and features.std(0).norm() <= 1e3 * torch.finfo(features.dtype).eps * features[0].norm()
    ):
        warn(
            "all embeddings coincide, so the model cannot tell samples apart. The samples are alike, or "
            "the ridge or ReEig's threshold is above the data's eigenvalues: try `scale: auto`."
        )
