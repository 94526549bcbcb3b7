"""Few labels and wrong labels, as a config asks for them."""

import numpy as np

from riemcl.config.schema import Train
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
