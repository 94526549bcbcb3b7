"""What a trained branch learns from a new session."""

from collections.abc import Sequence
from dataclasses import replace

from riemcl.config.schema import Train
from riemcl.data.task import Targets
from riemcl.job import Job
from riemcl.training.learner import Learner
from riemcl.training.supervised import train_head


def head_alone(settings: Train) -> Train:
    """The settings under which a head is refitted on frozen encoders."""
    return settings.model_copy(update={"epochs": "auto", "losses": {}})


def refit_head(name: str, learners: Sequence[Learner], targets: Targets, job: Job) -> None:
    """Moves the head from where it stands towards these labels, and leaves the encoders alone."""
    learners = [replace(one, settings=head_alone(one.settings)) for one in learners]
    train_head(name, learners, targets, job, frozen=True)
