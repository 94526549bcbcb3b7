"""What is learned from the labels, and what a model answers."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from riemcl.data.samples import Samples


@dataclass(frozen=True)
class Task:
    """Telling `classes` apart. A target is a class's position among them, or −1 for none."""

    classes: np.ndarray

    @property
    def outputs(self) -> int:
        """How many numbers a head gives for each sample."""
        return len(self.classes)

    def targets(self, samples: Samples) -> Targets:
        return Targets(self, samples.codes(self.classes))

    def is_known(self, values: np.ndarray) -> np.ndarray:
        return values >= 0

    def loss(self, outputs: Tensor, values: Tensor, weights: Tensor | None) -> dict[str, Tensor]:
        """A batch's loss, under its name."""
        if weights is None:
            return {"cross_entropy": cross_entropy(outputs, values)}
        return {
            "cross_entropy": (cross_entropy(outputs, values, reduction="none") * weights).mean()
        }

    def answers(self, outputs: Tensor) -> Tensor:
        """Probabilities (N, classes), from a head's outputs."""
        return outputs.softmax(-1)

    def decide(self, answers: np.ndarray) -> np.ndarray:
        """Labels (N,)."""
        return self.classes[answers.argmax(1)]


@dataclass(frozen=True)
class Targets:
    """What training may see of the labels: one value and, perhaps, one weight for each sample."""

    task: Task
    values: np.ndarray
    weights: np.ndarray | None = None  # their mean over the labelled samples is 1

    @property
    def labelled(self) -> np.ndarray:
        return np.flatnonzero(self.task.is_known(self.values))

    def values_of(self, index: np.ndarray, device: torch.device) -> Tensor:
        return torch.from_numpy(self.values[index]).to(device)

    def loss(self, outputs: Tensor, index: np.ndarray) -> dict[str, Tensor]:
        weights = (
            None if self.weights is None else torch.from_numpy(self.weights[index]).to(outputs)
        )
        return self.task.loss(outputs, self.values_of(index, outputs.device), weights)
