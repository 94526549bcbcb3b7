"""Builds the parts that a baseline sees, without a run."""

import numpy as np
import torch

import riemcl
from riemcl import Part, spd
from riemcl.training.validation import validation_folds


def part_of(recordings, labels, classes, layout="time_channels", descriptor=None, **fields):
    """`recordings` are time first. `descriptor` holds options of the covariance."""
    covariance = riemcl.create("descriptor", "covariance", **(descriptor or {}))

    def matrices(index):
        for i in index:
            x = torch.as_tensor(recordings[i], dtype=torch.float64)[None]
            if layout == "spd":
                yield spd.Dense(x)
            else:
                yield covariance.pool(spd.Sets(covariance.prepare(x), torch.tensor([x.shape[1]])))

    def recording(i):
        return np.asarray(recordings[i], float)

    def folds(count):
        known = np.flatnonzero(np.asarray(labels) >= 0)
        units = fields.get("groups", np.arange(len(labels)))[known]
        return validation_folds(np.asarray(labels)[known], units, np.random.default_rng(0), count)

    return Part(np.asarray(labels), classes, recording, matrices, layout, folds=folds, **fields)


def answers(baseline, recordings, labels, is_train, classes=None, **fields):
    """The probabilities for the samples outside `is_train`."""
    classes = classes or int(max(labels)) + 1
    train, test = np.flatnonzero(is_train), np.flatnonzero(~is_train)
    torch.manual_seed(0)
    baseline.fit(part_of([recordings[i] for i in train], labels[train], classes, **fields))
    hidden = np.full(len(test), -1)
    return baseline.predict(part_of([recordings[i] for i in test], hidden, classes, **fields))
