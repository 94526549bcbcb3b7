"""What a worker is given, what it does, and what it sends back."""

import time
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from riemcl.cluster.parcels import Parcel, files_of
from riemcl.data.samples import Samples
from riemcl.errors import UserError, reason_of
from riemcl.evaluation.folds import Fold
from riemcl.evaluation.results import FoldResult
from riemcl.experiment.plan.experiment import Experiment
from riemcl.experiment.run.scoring import evaluate_fold
from riemcl.job import Checkpoints, Job
from riemcl.sweep.ledger import Entry, FitId


def _taking_labels_as_given(experiment: Experiment) -> Experiment:
    """Validation's labels are already hidden and made wrong."""
    assert experiment.config.train is not None
    train = experiment.config.train.model_copy(
        update={"labels_per_class": None, "label_noise": 0.0}
    )
    config = experiment.config.model_copy(update={"train": train})
    alternatives = tuple(map(_taking_labels_as_given, experiment.alternatives))
    return replace(experiment, config=config, alternatives=alternatives)


@dataclass(frozen=True)
class Order:
    task: FitId
    parcel: Parcel

    @classmethod
    def of(cls, task: FitId, experiment: Experiment) -> "Order":
        if task.split is not None:
            experiment = _taking_labels_as_given(experiment)
        return cls(task, Parcel.of(experiment))


@dataclass(frozen=True)
class Workload:
    """Orders on one split that share a pretraining. It is given, or else made once and perhaps sent back."""

    orders: list[Order]
    split: Fold
    labels: np.ndarray
    score: str
    pretraining: bytes | None
    wants_pretraining: bool


@dataclass
class Outcome:
    """A refit has a result and a model's files."""

    task: FitId
    entry: Entry
    pretraining: bytes | None = None
    result: FoldResult | None = None
    model_files: dict[str, bytes] = field(default_factory=dict)


def _fit(order: Order, batch: Workload, samples: Samples, checkpoints: Checkpoints) -> Outcome:
    task, validating = order.task, order.task.split is not None
    experiment = order.parcel.opened(samples)
    try:
        job = Job(experiment.config.seed, task.fold, checkpoints)
        result, model = evaluate_fold(experiment, batch.split, job, model_only=validating)
    except Exception as error:  # a plugin may raise anything, and the other trials must go on
        return Outcome(task, Entry(reason=reason_of(error)))
    entry = Entry(result.score("model", batch.score))
    return (
        Outcome(task, entry)
        if validating
        else Outcome(task, entry, result=result, model_files=files_of(model))
    )


def work(batch: Workload, samples: Samples, worker: str) -> Iterator[Outcome]:
    """One outcome for each order, in turn."""
    samples, pretraining = replace(samples, labels=batch.labels), batch.pretraining
    for order in batch.orders:
        if lacking := order.parcel.lacking():
            raise UserError(f"the worker {worker} lacks {lacking}: add it there, then use --resume")
        began, cpu_began = time.perf_counter(), time.process_time()
        checkpoints = Checkpoints(held={"pretrain": pretraining} if pretraining else None)
        outcome = _fit(order, batch, samples, checkpoints)
        if pretrained := pretraining is None and "pretrain" in checkpoints.held:
            pretraining = checkpoints.held["pretrain"]
            outcome.pretraining = pretraining if batch.wants_pretraining else None
        seconds, cpu_seconds = time.perf_counter() - began, time.process_time() - cpu_began
        outcome.entry = replace(
            outcome.entry,
            pretrained=pretrained,
            seconds=seconds,
            cpu_seconds=cpu_seconds,
            worker=worker,
        )
        yield outcome
