"""Trains an encoder without labels, on two views of each sample."""

import numpy as np
import torch
from torch import Tensor, nn

from riemcl.config.schema import Pretrain
from riemcl.interfaces.loss import LossBatch
from riemcl.training.encoding import calibrate, encode_views
from riemcl.training.job import History, Job
from riemcl.training.loop import Loop, Watcher, train
from riemcl.training.stages import FedEncoder, build_views, epochs_for

_STEPS = 300


def pretrain(
    fed: FedEncoder, settings: Pretrain, classes: int, job: Job, watch: Watcher | None = None
) -> History:
    encoder, feed = fed.encoder, fed.feed
    views, losses = build_views(settings, fed.sizes), fed.losses(settings, classes, job)

    def objective(batch: np.ndarray, generator: torch.Generator) -> dict[str, Tensor]:
        domains = feed.domains_of(batch)
        encodings = encode_views(encoder, feed, batch, views, generator)
        return losses(LossBatch(encodings, torch.full_like(domains, -1), domains))

    everything = np.arange(len(feed))
    epochs = epochs_for(settings, len(everything), _STEPS, 2, 100)
    modules = nn.ModuleList([encoder, losses])
    loop = Loop("pretrain", modules, objective, everything, feed.domains.numpy(), epochs, watch)
    history = train(loop, settings, job)
    calibrate(encoder, feed)
    return history
