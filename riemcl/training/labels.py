"""Few labels, wrong labels and class weights, as a config asks for them."""

import numpy as np

from riemcl.config.schema import Train
from riemcl.data.samples import Samples
from riemcl.data.task import Targets, Task
from riemcl.errors import warn
from riemcl.training.job import Job


def training_labels(
    codes: np.ndarray, classes: np.ndarray, settings: Train, job: Job
) -> np.ndarray:
    labels = codes.copy()
    if settings.labels_per_class:
        rng = job.rng("kept labels")
        for code, name in enumerate(classes):
            members = rng.permutation(np.flatnonzero(codes == code))
            if len(members) < settings.labels_per_class:
                warn(
                    f"class '{name}' has {len(members)} training labels, fewer than train.labels_per_class"
                )
            labels[members[settings.labels_per_class :]] = -1
    rng, known = job.rng("label noise"), np.flatnonzero(labels >= 0)
    wrong = rng.permutation(known)[: round(settings.label_noise * len(known))]
    if len(wrong):
        labels[wrong] = (labels[wrong] + rng.integers(1, len(classes), len(wrong))) % len(classes)
    return labels


def weighted(targets: Targets, settings: Train) -> Targets:
    if settings.class_weight == "none":
        return targets
    labelled = targets.labelled
    _, position, counts = np.unique(
        targets.values[labelled], return_inverse=True, return_counts=True
    )
    weights = np.ones(len(targets.values))
    weights[labelled] = len(labelled) / (len(counts) * counts[position])
    return Targets(targets.task, targets.values, weights)


def training_targets(task: Task, samples: Samples, settings: Train | None, job: Job) -> Targets:
    """All that any part of a model may see of these samples' labels."""
    targets = task.targets(samples)
    if settings is None:
        return targets
    return weighted(
        Targets(task, training_labels(targets.values, task.classes, settings, job)), settings
    )
