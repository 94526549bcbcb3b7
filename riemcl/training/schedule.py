"""What pretraining and training with labels are both built from."""

import math
from dataclasses import dataclass

import numpy as np
from torch import Tensor, nn

from riemcl.config.schema import Pretrain, Schedule, Train
from riemcl.data.feed import Feed
from riemcl.data.views import Views
from riemcl.interfaces.augmentation import Augmentation
from riemcl.interfaces.encoder import Encoder
from riemcl.interfaces.loss import LossBatch
from riemcl.job import Job
from riemcl.model.sizes import Sizes
from riemcl.plugins.kinds import Spec
from riemcl.plugins.registry import build


def _augmentations(specs: dict[str, Spec], key: str, sizes: Sizes) -> dict[str, Augmentation]:
    supplied = sizes.before_encoder()
    return {
        name: build("augmentation", options | {"name": name}, f"{key}.{name}", **supplied)
        for name, options in specs.items()
    }


def build_contrast(settings: Train, sizes: Sizes) -> dict[str, Augmentation]:
    return _augmentations(settings.contrast, "train.contrast", sizes)


def build_views(settings: Schedule, sizes: Sizes) -> Views:
    key = "pretrain" if isinstance(settings, Pretrain) else "train"
    built = _augmentations(settings.augmentations, f"{key}.augmentations", sizes)
    augmentations = list(built.values())
    if isinstance(settings, Pretrain):
        return Views(augmentations, 2, clean_anchor=settings.views == "one")
    return Views(augmentations)


class WeightedLosses(nn.Module):
    def __init__(self, settings: Schedule, sizes: Sizes, classes: int) -> None:
        super().__init__()
        key = "pretrain" if isinstance(settings, Pretrain) else "train"
        self.weights = {name: options["weight"] for name, options in settings.losses.items()}
        self.losses = nn.ModuleList()
        for name, options in settings.losses.items():
            spec = {option: value for option, value in options.items() if option != "weight"} | {
                "name": name
            }
            self.losses.append(
                build("loss", spec, f"{key}.losses.{name}", **sizes.after_encoder(classes))
            )

    def forward(self, batch: LossBatch) -> dict[str, Tensor]:
        pairs = zip(self.weights.items(), self.losses, strict=True)
        return {name: weight * loss(batch) for (name, weight), loss in pairs}


@dataclass(frozen=True)
class TrainingBranch:
    """One branch's encoder, with the samples that it trains on."""

    encoder: Encoder
    feed: Feed
    sizes: Sizes

    def losses(self, settings: Schedule, classes: int, job: Job) -> WeightedLosses:
        with job.seeded("losses"):
            losses = WeightedLosses(settings, self.sizes, classes)
        return losses.to(self.feed.device, self.feed.dtype)


def epochs_for(settings: Schedule, samples: int, steps: int, least: int, most: int) -> int:
    """Under `epochs: auto`, enough for about this many steps."""
    if settings.epochs != "auto":
        return settings.epochs
    steps_an_epoch = settings.steps or math.ceil(samples / settings.batch_size)
    return int(np.clip(math.ceil(steps / steps_an_epoch), least, most))
