"""Protocols: how samples are split into folds."""

from abc import ABC, abstractmethod
from collections.abc import Iterable

import numpy as np

from riemcl.plugins.kinds import plugin_kind


@plugin_kind("protocol")
class Protocol(ABC):
    """Splits the labelled samples. Unlabelled ones join each training part afterwards. Provisional.

    Attributes:
        follows_given_split: Unlabelled samples that the data marks as test stay out of training.
    """

    follows_given_split: bool = False

    @abstractmethod
    def split(
        self,
        labels: np.ndarray,
        groups: np.ndarray | None,
        is_train: np.ndarray | None,
        rng: np.random.Generator,
    ) -> Iterable[tuple[np.ndarray, np.ndarray]]:
        """The folds. No group may be on both sides of one.

        Args:
            labels: (N,) the labelled samples' classes.
            groups: (N,) their groups, if the data has any.
            is_train: (N,) the data's own split, if it has one.
            rng: The source of every random number.

        Returns:
            For each fold, the indices of its training part and of its test part.
        """
