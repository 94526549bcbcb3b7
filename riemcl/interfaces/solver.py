"""Solvers: how a head is fitted to the labels."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np
from torch import Tensor

from riemcl.plugins.kinds import plugin_kind


class HeadProblem(ABC):
    """An untrained head on a model's branches, and the N labelled samples to fit it on. Provisional.

    The model's outputs are the sum of its branches'.

    Attributes:
        branches: Their names.
        labels: (N,) class numbers or, under regression, standardised numbers.
        weights: (N,) of each label in the loss.
        outputs: The number of classes, or 1 under regression.
    """

    branches: list[str]
    labels: np.ndarray
    weights: np.ndarray
    outputs: int

    @abstractmethod
    def vectors(self, branch: str) -> Tensor:
        """(N, d): what the head reads of a `branch`."""

    @abstractmethod
    def add(self, branch: str, weight: Tensor, bias: Tensor) -> None:
        """Adds vectors · `weight`ᵀ + `bias` to a `branch`'s outputs, for shapes (outputs, d) and (outputs,)."""

    @abstractmethod
    def folds(self, count: int) -> np.ndarray:
        """(N,): one of at most `count` validation folds for each sample, with groups whole."""

    @abstractmethod
    def ridge(self, **options: Any) -> None:
        """Fits the head as the solver `ridge` does, with these of its `options`."""

    @abstractmethod
    def logistic(self) -> None:
        """Fits the head as the solver `logistic` does."""

    @abstractmethod
    def epochs(self) -> None:
        """Trains the head from where it stands, as the solver `epochs` does."""


@plugin_kind("solver", supplied=frozenset())
class Solver(ABC):
    """Fits a head. `train.solver` names one. Provisional.

    Attributes:
        by_epochs: It can train any head, and encoders too. Otherwise it gets a linear head on frozen encoders.
        shows_views: It fits the head on the views of `train.augmentations` too.
        validates: It calls `ridge` or `logistic`, whose held-out error chooses among `alternatives`.
        uses: Which of `contrast`, `self_training` and `robust` under `train` it acts on.
    """

    by_epochs: bool = False
    shows_views: bool = False
    validates: bool = False
    uses: tuple[str, ...] = ()

    @abstractmethod
    def fit(self, problem: HeadProblem) -> None:
        """Fits the head of `problem`, by its `add` or by one of its own ways."""
