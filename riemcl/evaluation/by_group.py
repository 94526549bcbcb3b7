"""Each subject's scores and, where a subject has one label, the prediction for the subject."""

from typing import Any

import numpy as np
from natsort import natsorted

from riemcl.evaluation.predictions import Predictions
from riemcl.evaluation.results import GroupPrediction
from riemcl.evaluation.scores import scores_of
from riemcl.evaluation.tested import Tested


def rows_by_group(tested: Tested) -> dict[str, np.ndarray]:
    """Empty where the data has no groups."""
    if tested.samples.groups is None:
        return {}
    order = tested.groups.argsort(kind="stable")
    names, starts = np.unique(tested.groups[order], return_index=True)
    rows = dict(zip(names.tolist(), np.split(order, starts[1:]), strict=True))
    return {name: rows[name] for name in natsorted(rows)}


def scores_by_group(tested: Tested) -> dict[str, dict[str, dict[str, float]]]:
    """On all of a group's test predictions together, whatever their folds."""
    return {
        group: {method: scores_of(found[rows]) for method, found in tested.methods.items()}
        for group, rows in rows_by_group(tested).items()
    }


def _pooled(found: Predictions, classes: list[Any]) -> GroupPrediction:
    if not found.classes:
        return {"label": float(found.labels[0]), "predicted": float(found.predicted.mean())}
    votes = np.eye(found.classes)[found.predicted]
    shares = (votes if found.probabilities is None else found.probabilities).mean(0)
    return {
        "label": classes[found.labels[0]],
        "predicted": classes[shares.argmax()],
        "probability": float(shares.max()),
    }


def predictions_by_group(tested: Tested) -> dict[str, dict[str, GroupPrediction]]:
    """By group and method, from the mean of the group's probabilities or numbers."""
    classes = tested.samples.classes.tolist()
    return {
        group: {method: _pooled(found[rows], classes) for method, found in tested.methods.items()}
        for group, rows in rows_by_group(tested).items()
        if not np.ptp(tested.model.labels[rows])
    }
