from typing import TypeVar

import numpy as np

from riemcl import Baseline, Part

Twin = TypeVar("Twin")


def _of_a_run(twin: Twin | None) -> Twin:
    if twin is None:
        raise ValueError("it repeats a model's own training, so it works only inside a run")
    return twin


class Untrained(Baseline):
    """The model's own head on its encoder, frozen as it started. The model's lead is what pretraining added."""

    tasks: tuple[str, ...] = ("classification", "regression")
    frozen = True

    def fit(self, train: Part) -> None:
        self.answer = _of_a_run(train.twin)(self.frozen)

    def predict(self, test: Part) -> np.ndarray:
        return self.answer(test)


class Supervised(Untrained):
    """The model's own encoder and head, trained together on the labels alone."""

    frozen = False


class LabelledOnly(Untrained):
    """The whole model again, with the unlabelled samples deleted. The model's lead is what they added."""

    def fit(self, train: Part) -> None:
        self.answer = _of_a_run(train.labelled_twin)()


class Unadapted(Untrained):
    """The model itself, before it met the test part's sessions. Every run that adapts to them scores it."""

    def fit(self, train: Part) -> None:
        self.answer = _of_a_run(train.unadapted_twin)()


class Balanced(Untrained):
    """The model itself, with equally likely classes. `train.class_weight: balanced` ships it."""

    tasks = ("classification",)

    def fit(self, train: Part) -> None:
        self.answer = _of_a_run(train.balanced_twin)()
