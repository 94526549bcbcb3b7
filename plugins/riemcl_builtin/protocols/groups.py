from typing import Annotated

import numpy as np
from pydantic import Field

from riemcl import Protocol, UserError
from riemcl_builtin.protocols.splitting import Splits, require_groups


class Groups(Protocol):
    """Tests on groups, such as subjects, that training never saw: one at a time, or in `folds` parts."""

    def __init__(self, *, folds: Annotated[int, Field(ge=2, le=10**5)] | None = None) -> None:
        self.folds = folds

    def split(
        self,
        labels: np.ndarray,
        groups: np.ndarray | None,
        is_train: np.ndarray | None,
        rng: np.random.Generator,
    ) -> Splits:
        from sklearn.model_selection import GroupKFold, LeaveOneGroupOut

        if groups is None:
            raise UserError(
                "`groups` needs two or more groups in the data: a groups array, or a {group} in data.pattern"
            )
        require_groups(groups, self.folds or 2)
        return list(
            (GroupKFold(self.folds) if self.folds else LeaveOneGroupOut()).split(
                labels, labels, groups
            )
        )
