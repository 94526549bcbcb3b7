from typing import Annotated

import numpy as np
from pydantic import Field

from riemcl import Protocol, UserError
from riemcl_builtin.protocols.splitting import Splits


class TimeOrder(Protocol):
    """Trains on the past and tests on what follows. With groups, on the past and future of each.

    Args:
        test: The last share of the samples, which is tested.
        folds: Cuts that share into this many stretches. Each is tested after training on all before it.
    """

    splits_groups = True
    in_time_order = True

    def __init__(
        self,
        *,
        test: Annotated[float, Field(gt=0, lt=1)] = 0.25,
        folds: Annotated[int, Field(ge=1, le=1000)] = 1,
    ) -> None:
        self.test, self.folds = test, folds

    def split(
        self,
        labels: np.ndarray,
        groups: np.ndarray | None,
        is_train: np.ndarray | None,
        rng: np.random.Generator,
    ) -> Splits:
        groups = np.zeros(len(labels)) if groups is None else groups
        stretch = np.full(len(labels), -1)
        for group in np.unique(groups):
            members = np.flatnonzero(groups == group)
            future = members[len(members) - round(self.test * len(members)) :]
            for number, own in enumerate(np.array_split(future, self.folds)):
                stretch[own] = number
        if len(np.unique(labels[stretch < 0])) < min(len(np.unique(labels)), 2):
            raise UserError(
                "the earliest samples hold fewer than two classes: is the data sorted by class, not by time?"
            )
        return [
            (np.flatnonzero(stretch < number), np.flatnonzero(stretch == number))
            for number in range(self.folds)
        ]
