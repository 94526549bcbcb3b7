"""What the report shows of an encoder's features before and after training."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from riemcl.data.feed import Feed
from riemcl.experiment.fitting import Fitted
from riemcl.model.model import Model
from riemcl.training.convex import principal_axes
from riemcl.training.encoding import encode_views, read_all
from riemcl.training.stages import build_views

_MOST_POINTS, _MOST_PAIRS = 600, 128


def _rounded(values: Tensor) -> list[Any]:
    return values.double().round(decimals=5).tolist()


def _embedding(model: Model, feed: Feed, index: np.ndarray) -> list[list[float]]:
    features = read_all(model.encoder, feed, index, lambda encoding: encoding.features).double()
    centred = features - features.mean(0)
    return _rounded(
        torch.nn.functional.pad(centred @ principal_axes(centred), (2, 0))[:, -2:].flip(1)
    )


@torch.no_grad()
def _distances(model: Model, fitted: Fitted, index: np.ndarray) -> dict[str, list[float]]:
    assert model.config.pretrain is not None
    feed, views = fitted.trainer.feed, build_views(model.config.pretrain, model.sizes)
    generator = fitted.trainer.job.generator("diagnostics")
    pairs = [
        [e.features for e in encode_views(model.encoder, feed, part, views, generator)]
        for part in feed.chunks(index)
    ]
    first, second = (torch.cat(side) for side in zip(*pairs, strict=True))
    return {
        "views": _rounded((first - second).norm(dim=1)),
        "samples": _rounded((first - second.roll(1, 0)).norm(dim=1)),
    }


def diagnose(fitted: Fitted) -> dict[str, Any]:
    """On training samples: their two leading principal components, and how far views and samples lie apart."""
    feed = fitted.trainer.feed
    index = fitted.trainer.job.rng("diagnostics").permutation(len(feed))[:_MOST_POINTS]
    models = {"before": fitted.start, "after": fitted.model}
    shown = feed.samples[index]
    found: dict[str, Any] = {
        "embedding": {when: _embedding(model, feed, index) for when, model in models.items()}
        | {"labels": np.where(shown.labelled, shown.labels.astype(str), "").tolist()}
    }
    if fitted.model.config.pretrain:
        found["distances"] = {
            when: _distances(model, fitted, index[:_MOST_PAIRS]) for when, model in models.items()
        }
    return found
