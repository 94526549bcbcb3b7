"""The confusion matrix: a table for a few classes, and a picture with a key for many."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from riemcl.report import figures

_MOST_TABLE_CLASSES, _MOST_MISTAKES = 20, 10


@dataclass(frozen=True)
class Mistake:
    true: str
    predicted: str
    count: int
    share: float


class Confusion:
    """Rows are true classes. `shares` divides each row by its sum."""

    def __init__(self, counts: Sequence[Sequence[int]], classes: Sequence[object]) -> None:
        self.classes, self.counts = [str(name) for name in classes], np.array(counts)
        self.totals = self.counts.sum(1)
        self.shares = self.counts / np.maximum(self.totals, 1)[:, None]
        self._wrong = self.counts - np.diag(self.counts.diagonal())
        self.image = figures.confusion(self.shares) if len(classes) > _MOST_TABLE_CLASSES else None

    def _mistake(self, row: int, column: int) -> Mistake:
        return Mistake(
            self.classes[row],
            self.classes[column],
            self.counts[row, column],
            self.shares[row, column],
        )

    def commonest_mistakes(self) -> list[Mistake]:
        cells = np.argsort(-self._wrong, axis=None, kind="stable")[:_MOST_MISTAKES]
        return [
            self._mistake(*divmod(cell, len(self.classes)))
            for cell in cells
            if self._wrong.flat[cell]
        ]

    def commonest_mistake_of(self, row: int) -> Mistake | None:
        return self._mistake(row, self._wrong[row].argmax()) if self._wrong[row].any() else None
