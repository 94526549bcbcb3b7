"""Trains on one fold, then meets its test part once, beside the baselines."""

import time
import warnings
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from sklearn.metrics import accuracy_score, balanced_accuracy_score

from riemcl.data.feed import Feed
from riemcl.errors import collected_warnings, listing, warn
from riemcl.evaluation import baselines
from riemcl.evaluation.folds import Fold
from riemcl.experiment.completing import Experiment
from riemcl.experiment.diagnostics import diagnose
from riemcl.experiment.fitting import Fitted, fit_model, with_head
from riemcl.model.model import Model
from riemcl.training.job import History, Job

SCORES = {"accuracy": accuracy_score, "balanced_accuracy": balanced_accuracy_score}


@dataclass
class FoldResult:
    """Plain values only, so that it is stored as JSON. `predictions` has the model's and each baseline's."""

    number: int
    train_size: int
    samples: list[str] = field(default_factory=list)
    labels: list[Any] = field(default_factory=list)
    predictions: dict[str, list[Any]] = field(default_factory=dict)
    history: dict[str, History] = field(default_factory=dict)
    diagnostics: dict[str, Any] = field(default_factory=dict)
    alternative: int | None = None
    transductive: bool = False
    warnings: list[str] = field(default_factory=list)
    seconds: float = 0.0

    def score(self, method: str, name: str) -> float:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", UserWarning)  # a fold may lack a class
            return float(SCORES[name](self.labels, self.predictions[method]))


def _predict(model: Model, feed: Feed) -> np.ndarray:
    return model.classes[model._probabilities(feed).argmax(1)]


def _baseline(name: str, fitted: Fitted, test: Feed) -> np.ndarray:
    trainer, classes, metric = (
        fitted.trainer,
        fitted.model.classes,
        fitted.model.config.baseline_metric,
    )
    if name in ("untrained", "supervised"):
        twin = with_head(fitted.start, trainer, name, frozen=name == "untrained")
        return _predict(twin._ready_for(test.samples) if twin.encoder.per_domain else twin, test)
    queries, labels = test.matrices(np.arange(len(test))), trainer.labels[trainer.labelled]
    present = np.unique(labels)
    if name == "tangent" and len(present) > 1:
        return classes[
            baselines.tangent(
                list(trainer.feed.matrices(trainer.labelled)), labels, queries, metric
            )
        ]
    by_class = (list(trainer.feed.matrices(trainer.labelled[labels == code])) for code in present)
    return classes[present[baselines.mdm(by_class, list(queries), metric)]]


def evaluate_fold(
    experiment: Experiment, fold: Fold, job: Job, *, alone: bool = False
) -> tuple[FoldResult, Model]:
    """The fold's result, and its model as it met the test part. `alone` leaves out baselines and diagnostics."""
    began = time.perf_counter()
    train, test = experiment.samples[fold.train], experiment.samples[fold.test]

    def accuracy(model: Model) -> float:
        model = model._ready_for(test)
        return float((_predict(model, model._feed(test)) == test.labels).mean())

    with collected_warnings() as messages:
        fitted = fit_model(experiment, train, job, None if alone else accuracy)
        if len(missing := np.setdiff1d(test.classes, train.classes)):
            warn(
                f"some folds test classes that they cannot learn, having no training label: {listing(missing)}"
            )
        model = fitted.model._ready_for(test)
        feed = model._feed(test)
        predictions = {"model": _predict(model, feed)}
        for name in () if alone else experiment.config.baselines:
            job.progress.epochs(name, 0, 1, None)
            predictions[name] = _baseline(name, fitted, feed)
        diagnostics = diagnose(fitted) if fold.number == 0 and not alone else {}
    result = FoldResult(
        number=fold.number,
        train_size=len(train),
        samples=test.names.tolist(),
        labels=test.labels.tolist(),
        predictions={name: predicted.tolist() for name, predicted in predictions.items()},
        history=fitted.history,
        diagnostics=diagnostics,
        alternative=fitted.alternative,
        transductive=model is not fitted.model,
        warnings=messages,
        seconds=time.perf_counter() - began,
    )
    return result, model
