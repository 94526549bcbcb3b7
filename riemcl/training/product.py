"""Fits one linear head on a product of frozen branches."""

from collections.abc import Mapping
from dataclasses import replace

from riemcl.data.task import Targets
from riemcl.training.job import Job
from riemcl.training.learner import Learner
from riemcl.training.supervised import HeadFit, train_head


def fit_product(learners: Mapping[str, Learner], targets: Targets, job: Job) -> HeadFit:
    """Fits each learner's new head, so that their outputs add up to the model's."""
    fit = train_head("train", list(learners.values()), targets, job, frozen=True)
    return replace(fit, weights=dict.fromkeys(learners, 1 / len(learners)))
