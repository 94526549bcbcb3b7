import numpy as np

from riemcl import Baseline, Part


class Untrained(Baseline):
    """The model's own head on its encoder, frozen as it started. The model's lead is what pretraining added."""

    tasks = ("classification", "regression")
    frozen = True

    def fit(self, train: Part) -> None:
        if train.twin is None:
            raise ValueError("it repeats a model's own training, so it works only inside a run")
        self.answer = train.twin(self.frozen)

    def predict(self, test: Part) -> np.ndarray:
        return self.answer(test)


class Supervised(Untrained):
    """The model's own encoder and head, trained together on the labels alone."""

    frozen = False


class LabelledOnly(Untrained):
    """The whole model again, with the unlabelled samples deleted. The model's lead is what they added."""

    def fit(self, train: Part) -> None:
        if train.labelled_twin is None:
            raise ValueError("it repeats a model's own training, so it works only inside a run")
        self.answer = train.labelled_twin()
