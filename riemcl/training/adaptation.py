"""What a trained branch learns from a new session."""

from collections.abc import Sequence
from dataclasses import replace

from riemcl.data.task import Targets
from riemcl.job import Job
from riemcl.training.learner import Learner
from riemcl.training.supervised import converge, run_epochs


def refit_head(name: str, learners: Sequence[Learner], targets: Targets, job: Job) -> None:
    """Moves the head from where it stands towards these labels, and leaves the encoders alone."""
    changes = {"epochs": "auto", "losses": {}}
    learners = [replace(one, settings=one.settings.model_copy(update=changes)) for one in learners]
    if learners[0].head.linear:
        converge(learners, targets)
    else:
        run_epochs(name, learners, targets, job, frozen=True, watch=None)
