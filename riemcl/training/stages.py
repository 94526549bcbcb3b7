"""The two things that the loop is asked to do: pretrain an encoder, and train a head."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from riemcl.config.schema import Pretrain, Stage, Train
from riemcl.data.feed import Feed
from riemcl.data.views import Views
from riemcl.interfaces.encoder import Encoder, Encoding
from riemcl.interfaces.head import Head
from riemcl.interfaces.loss import LossBatch
from riemcl.plugins.registry import build
from riemcl.training.convex import fit_linear
from riemcl.training.encoding import FrozenEncodings, calibrate, encode_views, read_all
from riemcl.training.invariance import view_whitening
from riemcl.training.job import History, Job
from riemcl.training.loop import Objective, Task, Watcher, train

_PRETRAIN_STEPS = 300
_SUPERVISED_STEPS = 1500
_MOST_VIEWS = 2048


@dataclass(frozen=True)
class Sizes:
    """What the run supplies to the plugins' constructors."""

    channels: int
    size: int
    output_size: int
    feature_size: int
    sfreq: float | None

    def before_encoder(self) -> dict[str, float | None]:
        return {"channels": self.channels, "size": self.size, "sfreq": self.sfreq}

    def after_encoder(self, classes: int) -> dict[str, float | None]:
        return self.before_encoder() | {
            "size": self.output_size,
            "feature_size": self.feature_size,
            "classes": classes,
        }


def build_views(settings: Stage, sizes: Sizes) -> Views:
    key = "pretrain" if isinstance(settings, Pretrain) else "train"
    augmentations = [
        build(
            "augmentation",
            options | {"name": name},
            f"{key}.augmentations.{name}",
            **sizes.before_encoder(),
        )
        for name, options in settings.augmentations.items()
    ]
    if isinstance(settings, Pretrain):
        return Views(augmentations, 2, clean_anchor=settings.views == "one")
    return Views(augmentations)


class WeightedLosses(nn.Module):
    def __init__(self, settings: Stage, sizes: Sizes, classes: int) -> None:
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


def converges(head: Head, settings: Train, *, frozen: bool) -> bool:
    """Whether the head's problem is convex, and the config leaves it to be solved rather than run by epochs."""
    return frozen and head.linear and settings.epochs == "auto" and not settings.losses


def _epochs(settings: Stage, samples: int, steps: int, least: int, most: int) -> int:
    if settings.epochs != "auto":
        return settings.epochs
    return int(np.clip(math.ceil(steps / math.ceil(samples / settings.batch_size)), least, most))


@dataclass(frozen=True)
class Trainer:
    """Trains on one feed. `labels` number the classes, with −1 for none or hidden."""

    feed: Feed
    sizes: Sizes
    labels: np.ndarray
    classes: int
    job: Job
    validation_errors: dict[str, float] = field(
        default_factory=dict
    )  # of the heads fitted to convergence

    @property
    def labelled(self) -> np.ndarray:
        return np.flatnonzero(self.labels >= 0)

    def _losses(self, settings: Stage) -> WeightedLosses:
        with self.job.seeded("losses"):
            return WeightedLosses(settings, self.sizes, self.classes).to(
                self.feed.device, self.feed.dtype
            )

    def _targets(self, batch: np.ndarray) -> Tensor:
        return torch.from_numpy(self.labels[batch]).to(self.feed.device)

    def pretrain(
        self, encoder: Encoder, settings: Pretrain, watch: Watcher | None = None
    ) -> History:
        views, losses = build_views(settings, self.sizes), self._losses(settings)

        def objective(batch: np.ndarray, generator: torch.Generator) -> dict[str, Tensor]:
            domains = self.feed.domains_of(batch)
            encodings = encode_views(encoder, self.feed, batch, views, generator)
            return losses(LossBatch(encodings, torch.full_like(domains, -1), domains))

        everything = np.arange(len(self.feed))
        epochs = _epochs(settings, len(everything), _PRETRAIN_STEPS, 2, 100)
        modules = nn.ModuleList([encoder, losses])
        task = Task(
            "pretrain", modules, objective, everything, self.feed.domains.numpy(), epochs, watch
        )
        history = train(task, settings, self.job)
        calibrate(encoder, self.feed)
        return history

    def train_head(
        self,
        name: str,
        encoder: Encoder,
        head: Head,
        settings: Train,
        *,
        frozen: bool,
        watch: Watcher | None = None,
    ) -> History:
        """Trains the head from where it stands, and the encoder with it unless that is frozen."""
        if converges(head, settings, frozen=frozen):
            self.validation_errors[name] = self.converge(encoder, head, settings)
            return {}
        losses = self._losses(settings)
        objective = self._supervised_objective(
            encoder, head, losses, build_views(settings, self.sizes), frozen
        )
        modules = nn.ModuleList([head, losses] if frozen else [head, losses, encoder])
        epochs = _epochs(settings, len(self.labelled), _SUPERVISED_STEPS, 10, 200)
        task = Task(
            name, modules, objective, self.labelled, self.feed.domains.numpy(), epochs, watch
        )
        history = train(task, settings, self.job)
        if not frozen:
            calibrate(encoder, self.feed)
        return history

    def _supervised_objective(
        self, encoder: Encoder, head: Head, losses: WeightedLosses, views: Views, frozen: bool
    ) -> Objective:
        fixed = (
            FrozenEncodings(encoder, self.feed, self.labelled)
            if frozen and not views.augmentations
            else None
        )
        vectors = fixed.read(head.vectors) if fixed and head.linear else None

        def encode(batch: np.ndarray, generator: torch.Generator) -> Encoding:
            return (
                fixed[batch]
                if fixed
                else encode_views(encoder, self.feed, batch, views, generator)[0]
            )

        def objective(batch: np.ndarray, generator: torch.Generator) -> dict[str, Tensor]:
            encoding, targets = encode(batch, generator), self._targets(batch)
            logits = (
                head.logits(vectors[fixed.rows(batch)])
                if fixed and vectors is not None
                else head(encoding)
            )
            others = losses(LossBatch((encoding,), targets, self.feed.domains_of(batch)))
            return {"cross_entropy": cross_entropy(logits, targets), **others}

        return objective

    def _view_vectors(
        self, encoder: Encoder, head: Head, settings: Train, index: np.ndarray
    ) -> Tensor:
        """(copies, N, d)."""
        views, generator = build_views(settings, self.sizes), self.job.generator("copies")
        parts = [part for _ in range(settings.copies) for part in self.feed.chunks(index)]
        vectors = [
            head.vectors(encode_views(encoder, self.feed, part, views, generator)[0])
            for part in parts
        ]
        return torch.cat(vectors).unflatten(0, (settings.copies, -1))

    @torch.no_grad()
    def converge(self, encoder: Encoder, head: Head, settings: Train) -> float:
        """Fits a linear head, with the penalty on its distance from where it stands. Returns its validation error."""
        vectors = read_all(encoder, self.feed, self.labelled, head.vectors)[None]
        whiten: Callable[[Tensor], Tensor] = nn.Identity()
        if settings.augmentations and settings.invariance:
            some = self.job.rng("invariance").permutation(len(self.feed))[
                : max(_MOST_VIEWS // settings.copies, 1)
            ]
            whiten = view_whitening(
                self._view_vectors(encoder, head, settings, some).double(), settings.invariance
            )
        elif settings.augmentations:
            vectors = torch.cat(
                [vectors, self._view_vectors(encoder, head, settings, self.labelled)]
            )
        prior = head.logits(vectors.flatten(0, 1)).unflatten(0, vectors.shape[:2])
        groups = self.feed.samples[self.labelled].groups
        penalty = None if settings.penalty == "auto" else settings.penalty
        fit = fit_linear(
            whiten(vectors.double()), self.labels[self.labelled], prior, groups, penalty
        )
        center = vectors.mean((0, 1))
        with torch.enable_grad():
            copies = center.expand(self.classes, -1).clone().requires_grad_()
            old_bias = head.logits(copies).diagonal()
            (old_weight,) = torch.autograd.grad(old_bias.sum(), copies)
        head.assign(
            old_weight + whiten(fit.weight).to(vectors), old_bias + fit.bias.to(vectors), center
        )
        return fit.validation_error
