"""How a model meets a new session."""

from dataclasses import replace

import numpy as np

from riemcl.config.resolving import resolve_config
from riemcl.config.schema import DEFAULT_HEAD
from riemcl.data.samples import Samples
from riemcl.data.task import Task
from riemcl.errors import UserError, listing, warn
from riemcl.inference.inputs import in_unknown_domain
from riemcl.job import Job
from riemcl.model.parts import AnyModel, copy_of, feeds_of, needs_domains, with_new_head
from riemcl.training.adaptation import refit_head
from riemcl.training.labels import weighted
from riemcl.training.learner import learners_of

# A session with fewer samples is better served by the training data's mean, where there is a choice.
FEWEST_FOR_A_MEAN = 8


def with_domains_of(model: AnyModel, samples: Samples) -> AnyModel:
    """A copy whose statistics for these samples' domains are fitted on them, without labels."""
    branches = {name: branch.with_domains_of(samples) for name, branch in model.branches.items()}
    return replace(copy_of(model), branches=branches)


def adapted_to_new_domains(model: AnyModel, samples: Samples) -> AnyModel:
    """This model, or a copy adapted without labels to the domains that it needs and has not seen."""
    unseen = in_unknown_domain(model, samples)
    if model.config.recenter == "auto":
        _, domain, counts = np.unique(samples.domains, return_inverse=True, return_counts=True)
        unseen &= counts[domain] >= FEWEST_FOR_A_MEAN
    return with_domains_of(model, samples[unseen]) if unseen.any() else model


def adapted_to(model: AnyModel, samples: Samples) -> AnyModel:
    if (
        needs_domains(model)
        and samples.labelled.all()
        and len(samples.classes) < len(model.classes)
    ):
        warn(
            f"this session holds only {listing(samples.classes)}, so its mean is not that of all classes and "
            "predictions will be biased: adapt on trials of every class"
        )
    model, names = with_domains_of(model, samples), np.unique(samples.domains)
    model.default_domain = str(names[0]) if len(names) == 1 else None
    magnitude = float(np.median(samples.magnitudes))
    for name, branch in model.branches.items():
        if branch.preprocessing.recenter:  # which takes the session's unit out
            preprocessing = replace(branch.preprocessing, magnitude=magnitude)
            model.branches[name] = replace(branch, preprocessing=preprocessing)
    return _with_refitted_head(model, samples) if samples.labelled.any() else model


def _with_refitted_head(model: AnyModel, samples: Samples) -> AnyModel:
    job = Job(model.config.seed)
    if model.config.train is None:
        model = replace(
            model,
            config=resolve_config(model.config.plain() | {"train": {"head": DEFAULT_HEAD}}, {}),
        )
    if samples.has_numbers:
        if model.head is None:
            model = with_new_head(replace(model, task=Task.of(samples)), job)
    elif model.head is None or (samples.codes(model.classes)[samples.labelled] < 0).any():
        if len(samples.classes) < 2:
            raise UserError(
                f"class '{samples.classes[0]}' is new, and a new head needs two or more classes"
            )
        if model.head is not None:
            warn(
                f"these labels hold new classes, so a new head knows only: {listing(samples.classes)}"
            )
        model = with_new_head(replace(model, task=Task(samples.classes)), job)
    assert model.config.train is not None
    learners = learners_of(model, feeds_of(model, samples), job)
    refit_head(
        "adapt",
        list(learners.values()),
        weighted(model.task.targets(samples), model.config.train),
        job,
    )
    return model
