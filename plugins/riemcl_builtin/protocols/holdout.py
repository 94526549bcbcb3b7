from typing import Annotated

import numpy as np
from pydantic import Field

from riemcl import Protocol
from riemcl_builtin._bounds import Repeats
from riemcl_builtin.protocols.splitting import Splits, require_groups, require_per_class, seed_from


class Holdout(Protocol):
    """Tests on a random share `test` of each class or, with groups, of the groups."""

    takes_blocks = True

    def __init__(
        self, *, test: Annotated[float, Field(gt=0, lt=1)] = 0.25, repeats: Repeats = 5
    ) -> None:
        self.test, self.repeats = test, repeats

    def split(
        self,
        labels: np.ndarray,
        groups: np.ndarray | None,
        is_train: np.ndarray | None,
        rng: np.random.Generator,
    ) -> Splits:
        from sklearn.model_selection import GroupShuffleSplit, StratifiedShuffleSplit

        if groups is None:
            require_per_class(labels, 2)
        else:
            require_groups(groups, 2)
        splitter = StratifiedShuffleSplit if groups is None else GroupShuffleSplit
        return list(
            splitter(self.repeats, test_size=self.test, random_state=seed_from(rng)).split(
                labels, labels, groups
            )
        )
