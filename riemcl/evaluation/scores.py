"""The one table of scores."""

import warnings
from collections.abc import Callable, Sequence
from typing import Any

from sklearn.metrics import accuracy_score, balanced_accuracy_score

SCORES: dict[str, Callable[[Sequence[Any], Sequence[Any]], float]] = {
    "accuracy": accuracy_score,
    "balanced_accuracy": balanced_accuracy_score,
}


def score(name: str, labels: Sequence[Any], predicted: Sequence[Any]) -> float:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)  # a fold may lack a class
        return float(SCORES[name](labels, predicted))
