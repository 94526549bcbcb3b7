"""Validation folds inside a training part, on which the rivals choose their settings."""

import numpy as np

from riemcl import Part

Split = tuple[np.ndarray, np.ndarray]
_FOLDS = 3
# Further folds are left out once this many samples have been held out.
_ENOUGH = 100


def validation_splits(train: Part) -> list[Split]:
    """Positions among the labelled samples: those to fit, and those to check. There may be no split."""
    labels = train.labels[train.labelled]
    rng = np.random.default_rng(train.seed)
    groups = np.zeros(len(labels)) if train.groups is None else train.groups[train.labelled]
    names, members = np.unique(groups, return_inverse=True)
    if len(names) > 1:
        order = rng.permutation(len(names))
        # Where each group has one class, dealing the groups by class spreads it over the folds.
        first_labels = labels[np.unique(members, return_index=True)[1]]
        fold = _dealt(order, first_labels)[members]
    else:
        fold = _dealt(rng.permutation(len(labels)), labels)
    splits: list[Split] = []
    for number in range(_FOLDS):
        # A class that a fold holds whole could not be learned, so it stays in the fitted side.
        checked = (fold == number) & np.isin(labels, labels[fold != number])
        if checked.any() and sum(len(check) for _, check in splits) < _ENOUGH:
            splits.append((np.flatnonzero(~checked), np.flatnonzero(checked)))
    return splits


def _dealt(order: np.ndarray, labels: np.ndarray) -> np.ndarray:
    by_class = order[labels[order].argsort(kind="stable")]
    return by_class.argsort() % _FOLDS
