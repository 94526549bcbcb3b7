"""Trains the branches' shares of one head: by epochs, or to convergence where that is convex."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import TypedDict

import numpy as np
import torch
from torch import Tensor, nn

from riemcl.data.task import Targets
from riemcl.interfaces.encoder import Encoding
from riemcl.interfaces.loss import LossBatch
from riemcl.job import History, Job
from riemcl.model.encoding import calibrate
from riemcl.training.encoding import FrozenEncodings, encode_views
from riemcl.training.epochs.loop import Loop, Watcher, train
from riemcl.training.learner import Learner
from riemcl.training.logistic import fit_linear
from riemcl.training.schedule import build_views, epochs_for
from riemcl.training.validation import validation_folds

_STEPS, _FOLDS = 1500, 4
Forward = Callable[[np.ndarray, torch.Generator], tuple[Encoding, Tensor]]


class LabelUse(TypedDict, total=False):
    """What a head did about few or wrong labels."""

    views: list[str]  # of `train.contrast`, those that it kept
    self_trained: bool
    wrong_share: float


@dataclass(frozen=True)
class HeadFit:
    """What fitting a head found out. `weights` and `scores` are by branch, where branches were weighed."""

    history: History = field(default_factory=dict)
    validation_error: float = np.inf  # where nothing was validated
    weights: dict[str, float] = field(default_factory=dict)  # they add up to 1
    scores: dict[str, float] = field(default_factory=dict)  # of each alone, on held-out labels
    label_use: LabelUse = field(default_factory=lambda: LabelUse())
    # (labelled samples, outputs): the head's calibrated outputs, each from a fit without its fold.
    held_out: Tensor | None = None
    penalty: float | None = None  # of ridge regression
    # By branch: what the head read of the labelled samples at some positions, where that is still held.
    vectors: dict[str, Callable[[np.ndarray], Tensor]] = field(default_factory=dict)


def _forward(learner: Learner, labelled: np.ndarray, frozen: bool) -> Forward:
    """From a batch to its encoding and the branch's outputs."""
    encoder, feed, head = learner.encoder, learner.feed, learner.head
    views = build_views(learner.settings, learner.sizes)

    def anew(batch: np.ndarray, generator: torch.Generator) -> tuple[Encoding, Tensor]:
        encoding = encode_views(encoder, feed, batch, views, generator)[0]
        return encoding, head(encoding)

    if not frozen or views.augmentations:
        return anew
    fixed = FrozenEncodings(encoder, feed, labelled)
    if not head.linear:
        return lambda batch, _: (encoding := fixed[batch], head(encoding))
    vectors = fixed.read(head.vectors)
    return lambda batch, _: (fixed[batch], head.logits(vectors[fixed.rows(batch)]))


def run_epochs(
    name: str,
    learners: Sequence[Learner],
    targets: Targets,
    job: Job,
    frozen: bool,
    watch: Watcher | None,
) -> History:
    feed, settings, labelled = learners[0].feed, learners[0].settings, targets.labelled
    losses = [one.losses(settings, targets.task.outputs, one.job) for one in learners]
    forwards = [_forward(one, labelled, frozen) for one in learners]

    def objective(batch: np.ndarray, generator: torch.Generator) -> dict[str, Tensor]:
        encodings, shares = zip(*(forward(batch, generator) for forward in forwards), strict=True)
        labels, domains = targets.values_of(batch, feed.device), feed.domains_of(batch)
        found = targets.loss(sum(shares[1:], shares[0]), batch)
        for encoding, own in zip(encodings, losses, strict=True):
            for key, loss in own(LossBatch((encoding,), labels, domains)).items():
                found[key] = found[key] + loss if key in found else loss
        return found

    modules = nn.ModuleList()
    for one, own in zip(learners, losses, strict=True):
        modules.extend([one.head, own] if frozen else [one.head, own, one.encoder])
    epochs = epochs_for(settings, len(labelled), _STEPS, 10, 200)
    loop = Loop(name, modules, objective, labelled, feed.domains.numpy(), epochs, watch)
    history = train(loop, settings, job)
    for one in () if frozen else learners:
        calibrate(one.encoder, one.feed)
    return history


def _with_views(learner: Learner, index: np.ndarray, copies: int) -> Tensor:
    """(copies, N, d), the clean vectors first."""
    clean = learner.vectors(index)[None]
    if learner.shows_views:
        return torch.cat([clean, learner.view_vectors(index)])
    return clean.expand(copies, -1, -1)


@torch.no_grad()
def converge(learners: Sequence[Learner], targets: Targets) -> float:
    """Fits a linear head, with the penalty on its distance from where it stands. Returns its validation error."""
    labelled, settings = targets.labelled, learners[0].settings
    copies = 1 + settings.copies * any(one.shows_views for one in learners)
    vectors = [_with_views(one, labelled, copies) for one in learners]
    whitenings = [one.whitening() for one in learners]
    priors = [
        one.head.logits(own.flatten(0, 1)) for one, own in zip(learners, vectors, strict=True)
    ]
    blocks = [whiten(own.double()) for whiten, own in zip(whitenings, vectors, strict=True)]
    scales = [1.0]
    if len(blocks) > 1:  # each branch gets the same spread
        scales = [
            float(block.flatten(0, 1).var(0, correction=0).sum().sqrt()) or 1.0 for block in blocks
        ]
        blocks = [
            torch.cat([block / scale for block, scale in zip(blocks, scales, strict=True)], -1)
        ]
    values, units = targets.values[labelled], learners[0].feed.samples[labelled].units()
    fit = fit_linear(
        blocks[0],
        values,
        torch.stack(priors).sum(0).unflatten(0, (copies, -1)),
        validation_folds(values, units, learners[0].job.rng("validation folds"), _FOLDS),
        None if settings.penalty == "auto" else settings.penalty,
        None if targets.weights is None else targets.weights[labelled],
    )
    shares = fit.weight.split([own.shape[-1] for own in vectors], 1)
    for one, own, whiten, share, scale in zip(
        learners, vectors, whitenings, shares, scales, strict=True
    ):
        one.add_to_head(whiten(share / scale), fit.bias / len(learners), own.mean((0, 1)))
    return fit.validation_error
