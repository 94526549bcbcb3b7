"""Trains an encoder without labels, on two views of each sample."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from riemcl.config.schema import Pretrain
from riemcl.interfaces.loss import LossBatch
from riemcl.job import History, Job
from riemcl.model.encoding import calibrate
from riemcl.training.epochs.loop import Loop, Watcher, train
from riemcl.training.epochs.positives import InTime, Neighbours, OtherBranches, OwnViews
from riemcl.training.schedule import TrainingBranch, build_views, epochs_for

# Under `epochs: auto`. Neighbours in time give far more pairs than there are samples.
_STEPS, _STEPS_IN_TIME = 300, 500


def _pairs(
    fed: TrainingBranch, others: Sequence[TrainingBranch], settings: Pretrain, job: Job
) -> OwnViews:
    views = build_views(settings, fed.sizes)
    if settings.positives == "time":
        return InTime(fed, views, settings.reach)
    if settings.positives == "neighbours":
        return Neighbours(fed, views, job)
    if settings.positives == "branches":
        return OtherBranches(fed, views, others, job)
    return OwnViews(fed, views)


def pretrain(
    fed: TrainingBranch,
    settings: Pretrain,
    classes: int,
    job: Job,
    watch: Watcher | None = None,
    others: Sequence[TrainingBranch] = (),
) -> History:
    """`others` are the model's other branches."""
    if settings.saved and settings.epochs == "auto":
        return {}
    encoder, feed = fed.encoder, fed.feed
    pairs, losses = _pairs(fed, others, settings, job), fed.losses(settings, classes, job)

    def objective(batch: np.ndarray, generator: torch.Generator) -> dict[str, Tensor]:
        domains = feed.domains_of(batch)
        return losses(LossBatch(pairs(batch, generator), torch.full_like(domains, -1), domains))

    everything = np.arange(len(feed))
    steps = _STEPS_IN_TIME if settings.positives == "time" else _STEPS
    epochs = epochs_for(settings, len(everything), steps, 2, 100)
    modules = nn.ModuleList([encoder, losses, pairs])
    loop = Loop("pretrain", modules, objective, everything, feed.domains.numpy(), epochs, watch)
    history = train(loop, settings, job)
    calibrate(encoder, feed)
    return history
