"""The one training loop, for pretraining, for labels and for a plugin's own network."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from math import ceil
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from riemcl.config.schema import Optimizer, Schedule
from riemcl.errors import TrainingError
from riemcl.job import History, Job
from riemcl.tensors import with_prefix, without_prefix
from riemcl.training.epochs.batches import epoch_batches
from riemcl.training.epochs.optimizers import make_optimizer, optimizer_state, restore_optimizer

Objective = Callable[[np.ndarray, torch.Generator], dict[str, Tensor]]
Watcher = Callable[[int], dict[str, float]]


@dataclass(frozen=True)
class Loop:
    """`objective` gives the weighted losses of a batch of `index`. `watch` adds figures after an epoch."""

    name: str
    modules: nn.Module
    objective: Objective
    index: np.ndarray
    domains: np.ndarray
    epochs: int
    watch: Watcher | None = None


@torch.enable_grad()
def _epoch(
    loop: Loop, settings: Schedule, job: Job, optimizer: torch.optim.Optimizer, epoch: int
) -> dict[str, float]:
    rng, generator = job.rng(loop.name, epoch), job.generator(loop.name, epoch)
    sizes = settings.batch_size, settings.domains_per_batch
    batches = epoch_batches(loop.index, loop.domains, *sizes, rng)
    while len(batches) < (settings.steps or 0):
        batches += epoch_batches(loop.index, loop.domains, *sizes, rng)
    batches = batches[: settings.steps]
    count = sum(map(len, batches))
    means: dict[str, float] = defaultdict(float)
    loop.modules.train()
    for step, batch in enumerate(batches, start=1):
        try:
            losses = loop.objective(batch, generator)
            optimizer.zero_grad()
            each = torch.stack(list(losses.values()))
            each.sum().backward()
            gradients = [
                p.grad.sum().to(each) for p in loop.modules.parameters() if p.grad is not None
            ]
            # One transfer, since each waits for the GPU.
            numbers = torch.stack([*each.detach(), *gradients]).tolist()
            values = dict(zip(losses, numbers, strict=False))
            if broken := [name for name, value in values.items() if not np.isfinite(value)]:
                raise FloatingPointError(f"the loss {broken[0]} is {values[broken[0]]}")
            if not np.isfinite(numbers).all():
                raise FloatingPointError("a gradient is not finite")
        except (FloatingPointError, torch.linalg.LinAlgError) as error:
            raise TrainingError(
                f"{loop.name} stopped in fold {job.fold}, epoch {epoch + 1}, step {step}: {error}. "
                "The last checkpoint is kept. Try a lower learning rate, a larger ridge or float64."
            ) from error
        optimizer.step()
        for name, value in values.items():
            means[name] += value * len(batch) / count
    loop.modules.eval()
    return means


def train(loop: Loop, settings: Schedule, job: Job) -> History:
    """Trains from the stage's last checkpoint, and returns each figure by epoch."""
    parameters = [parameter for parameter in loop.modules.parameters() if parameter.requires_grad]
    if not parameters:
        return {}
    optimizer = make_optimizer(parameters, settings.optimizer, loop.modules.modules())
    notes: dict[str, Any] = {"epochs": 0, "history": {}}
    if saved := job.checkpoints.load(job.scope + loop.name):
        tensors, notes = saved
        loop.modules.load_state_dict(without_prefix("modules.", tensors))
        restore_optimizer(optimizer, without_prefix("optimizer.", tensors))
    job.progress.epochs(loop.name, notes["epochs"], loop.epochs, None)
    for epoch in range(notes["epochs"], loop.epochs):
        with job.seeded(loop.name, epoch):
            losses = _epoch(loop, settings, job, optimizer, epoch)
        for name, value in (losses | (loop.watch(epoch + 1) if loop.watch else {})).items():
            notes["history"].setdefault(name, []).append(value)
        notes["epochs"] = epoch + 1
        state = with_prefix("modules.", loop.modules.state_dict())
        state |= with_prefix("optimizer.", optimizer_state(optimizer))
        job.checkpoints.save(job.scope + loop.name, state, notes, last=epoch + 1 == loop.epochs)
        job.progress.epochs(loop.name, epoch + 1, loop.epochs, sum(losses.values()))
    return notes["history"]


def training_epochs(
    network: nn.Module,
    loss: Callable[[np.ndarray], Tensor],
    count: int,
    optimizer: torch.optim.Optimizer | float,
    batch_size: int = 32,
    seed: int = 0,
) -> Iterator[float]:
    """Trains `network` on `count` samples for as many epochs as are drawn, and yields each one's loss.

    `loss` takes the indices of a batch. Batches are even, of about `batch_size`, and shuffled by `seed`.
    `optimizer` is one of torch's, or the learning rate of Riemannian Adam.
    """
    index, size = np.arange(count), max(ceil(count / ceil(count / batch_size)), 2)
    if not isinstance(optimizer, torch.optim.Optimizer):
        optimizer = make_optimizer(network.parameters(), Optimizer(lr=optimizer))
    loop = Loop("training", network, lambda at, _: {"loss": loss(at)}, index, index, 10**6)
    for epoch in range(loop.epochs):
        yield _epoch(loop, Schedule(batch_size=size), Job(seed), optimizer, epoch)["loss"]
