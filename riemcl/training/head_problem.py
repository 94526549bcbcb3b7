"""What a solver is handed."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from torch import Tensor

from riemcl.data.task import Targets
from riemcl.interfaces.solver import HeadProblem
from riemcl.job import Job
from riemcl.training.epochs.loop import Watcher
from riemcl.training.learner import Learner
from riemcl.training.product.head import fit_product
from riemcl.training.ridge.problem import Weighing
from riemcl.training.supervised import HeadFit, converge, run_epochs
from riemcl.training.validation import validation_folds


@dataclass
class BranchesProblem(HeadProblem):
    """`found` has what fitting found out. `stage` names its checkpoints."""

    stage: str
    learners: Mapping[str, Learner]
    targets: Targets
    job: Job
    frozen: bool
    watch: Watcher | None = None
    found: HeadFit = field(default_factory=HeadFit)

    def __post_init__(self) -> None:
        index, weights = self.targets.labelled, self.targets.weights
        self.branches, self.outputs = list(self.learners), self.targets.task.outputs
        self.labels = self.targets.values[index]
        self.weights = np.ones(len(index)) if weights is None else weights[index]

    def vectors(self, branch: str) -> Tensor:
        return self.learners[branch].vectors(self.targets.labelled)

    def add(self, branch: str, weight: Tensor, bias: Tensor) -> None:
        learner = self.learners[branch]
        center = learner.vectors(self.targets.labelled[:1])[0]
        learner.add_to_head(weight, bias.to(center) + weight.to(center) @ center, center)

    def folds(self, count: int) -> np.ndarray:
        units = self.learners[self.branches[0]].feed.samples[self.targets.labelled].units()
        return validation_folds(self.labels, units, self.job.rng("validation folds"), count)

    def ridge(self, **options: Any) -> None:
        self.found = fit_product(self.learners, self.targets, self.job, Weighing(**options))

    def logistic(self) -> None:
        self.found = HeadFit(validation_error=converge(list(self.learners.values()), self.targets))

    def epochs(self) -> None:
        learners = list(self.learners.values())
        self.found = HeadFit(
            run_epochs(self.stage, learners, self.targets, self.job, self.frozen, self.watch)
        )
