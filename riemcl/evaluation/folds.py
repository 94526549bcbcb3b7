"""Splits samples into folds under a protocol, and guards what every protocol must respect."""

from dataclasses import dataclass

import numpy as np

from riemcl.config.schema import Spec
from riemcl.data.samples import Samples
from riemcl.errors import UserError
from riemcl.plugins.registry import build


@dataclass(frozen=True)
class Fold:
    number: int
    train: np.ndarray
    test: np.ndarray


def _fold(
    number: int, samples: Samples, train: np.ndarray, test: np.ndarray, spare: np.ndarray
) -> Fold:
    if not len(train) or not len(test):
        raise UserError(
            f"fold {number} has no labelled {'test' if len(train) else 'training'} samples"
        )
    if len(shared := np.intersect1d(train, test)):
        raise UserError(f"sample {samples.names[shared[0]]} is on both sides of fold {number}")
    if samples.groups is not None:
        if len(shared := np.intersect1d(samples.groups[train], samples.groups[test])):
            raise UserError(
                f"group '{shared[0]}' is on both sides of fold {number}; groups are never split"
            )
        spare = spare[~np.isin(samples.groups[spare], samples.groups[test])]
    return Fold(number, np.union1d(train, spare), np.sort(test))


def make_folds(
    spec: Spec, samples: Samples, rng: np.random.Generator, key: str = "protocol"
) -> list[Fold]:
    """Unlabelled samples train in every fold that does not test their group."""
    protocol = build("protocol", spec, key)
    if len(samples.classes) < 2:
        raise UserError(f"scoring needs two or more classes, but {samples.describe_labels()}")
    labelled, spare = np.flatnonzero(samples.labelled), np.flatnonzero(~samples.labelled)
    if protocol.follows_given_split and samples.is_train is not None:
        spare = spare[samples.is_train[spare]]
    known = samples[labelled]
    try:
        splits = protocol.split(known.labels, known.groups, known.is_train, rng)
        return [
            _fold(k, samples, labelled[train], labelled[test], spare)
            for k, (train, test) in enumerate(splits)
        ]
    except ValueError as error:
        raise UserError(f"{key}: {error}") from error
