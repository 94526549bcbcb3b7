"""Protocols: how samples are split into folds."""

from abc import ABC, abstractmethod
from collections.abc import Iterable

import numpy as np

from riemcl.plugins.kinds import plugin_kind


@plugin_kind("protocol")
class Protocol(ABC):
    """Splits the labelled samples. Unlabelled ones join each training part afterwards. Provisional."""

    follows_given_split: bool = False  # unlabelled samples marked as test then stay out of training

    @abstractmethod
    def split(
        self,
        labels: np.ndarray,
        groups: np.ndarray | None,
        is_train: np.ndarray | None,
        rng: np.random.Generator,
    ) -> Iterable[tuple[np.ndarray, np.ndarray]]:
        """The (train, test) indices of each fold. No group may be on both sides."""
