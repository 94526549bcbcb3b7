from typing import Annotated

import numpy as np
from pydantic import Field

from riemcl import Protocol, UserError
from riemcl_builtin.protocols.splitting import Splits


class Calibration(Protocol):
    """Tests each subject after training on all others and on its own first labelled trials.

    Args:
        trials: How many of the subject's labelled trials train, in time order. The rest are tested.
    """

    splits_groups = True
    in_time_order = True

    def __init__(self, *, trials: Annotated[int, Field(ge=0, le=1_000_000)] = 10) -> None:
        self.trials = trials

    def split(
        self,
        labels: np.ndarray,
        groups: np.ndarray | None,
        is_train: np.ndarray | None,
        rng: np.random.Generator,
    ) -> Splits:
        if groups is None:
            raise UserError(
                "`calibration` needs two or more groups: a groups array, or a {group} in data.pattern"
            )
        splits = []
        for group in dict.fromkeys(groups):
            members = np.flatnonzero(groups == group)
            if len(members) <= self.trials:
                raise UserError(
                    f"group '{group}' has {len(members)} labelled trials, so trials={self.trials} leaves none to test"
                )
            test = members[self.trials :]
            splits.append((np.setdiff1d(np.arange(len(labels)), test), test))
        return splits
