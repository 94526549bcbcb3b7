"""What a worker is given, what it does, and what it sends back. It needs none of the driver's files."""

import time
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from riemcl.config.schema import Schedule
from riemcl.data.samples import Samples
from riemcl.errors import TrainingError, UserError
from riemcl.evaluation.folds import Fold
from riemcl.evaluation.results import FoldResult
from riemcl.experiment.plan.experiment import Experiment
from riemcl.experiment.run.scoring import evaluate_fold
from riemcl.inference.model import Model, load
from riemcl.job import Checkpoints, Job
from riemcl.plugins.registry import Plugin, as_spec, plugins_in, registry
from riemcl.sweep.ledger import Entry, FitId


def _with_samples(experiment: Experiment, samples: Any) -> Experiment:
    alternatives = tuple(_with_samples(one, samples) for one in experiment.alternatives)
    return replace(experiment, samples=samples, alternatives=alternatives)


def _taking_labels_as_given(experiment: Experiment) -> Experiment:
    """Validation's labels are already hidden and made wrong."""
    assert experiment.config.train is not None
    train = experiment.config.train.model_copy(
        update={"labels_per_class": None, "label_noise": 0.0}
    )
    config = experiment.config.model_copy(update={"train": train})
    alternatives = tuple(map(_taking_labels_as_given, experiment.alternatives))
    return replace(experiment, config=config, alternatives=alternatives)


def _plugins_of(experiment: Experiment) -> list[Plugin]:
    config = experiment.config
    assert config.train is not None
    specs = [("head", config.train.head)]
    specs += [("baseline", as_spec(spec, "baselines")) for spec in config.baselines]
    stages: list[Schedule | None] = []
    for name, plan in experiment.branches.items():
        specs += [("descriptor", plan.descriptor), ("encoder", plan.encoder)]
        stages += [experiment.pretraining(name), config.train_of(name)]
    for stage in filter(None, stages):
        for kind, named in (("augmentation", stage.augmentations), ("loss", stage.losses)):
            specs += [(kind, options | {"name": name}) for name, options in named.items()]
    return [plugin for kind, spec in specs for plugin in plugins_in(kind, spec)]


@dataclass(frozen=True)
class Order:
    """A task with its experiment, less the samples. `plugins` has each one's kind, name, package and version."""

    task: FitId
    experiment: Experiment
    plugins: set[tuple[str, str, str, str]]

    @classmethod
    def of(cls, task: FitId, experiment: Experiment) -> "Order":
        experiment = _with_samples(experiment, None)
        if task.split is not None:
            experiment = _taking_labels_as_given(experiment)
        recipes = [experiment, *experiment.alternatives]
        return cls(
            task,
            experiment,
            {(p.kind, p.name, p.package, p.version) for r in recipes for p in _plugins_of(r)},
        )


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

    def model(self) -> Model:
        with TemporaryDirectory() as folder:
            for name, content in self.model_files.items():
                Path(folder, name).write_bytes(content)
            return load(folder, "cpu")


def _files_of(model: Model) -> dict[str, bytes]:
    with TemporaryDirectory() as folder:
        model.save(Path(folder, "model"))
        return {path.name: path.read_bytes() for path in Path(folder, "model").iterdir()}


def _lacking(order: Order) -> str:
    for kind, name, package, version in order.plugins:
        if all(
            (found.name, found.version) != (name, version) for found in registry().plugins(kind)
        ):
            return " ".join(
                [f"the {kind} '{name}' from {package} {version}".strip(), *registry().problems]
            )
    source = order.experiment.reused
    return (
        f"the model {source} that encoder.from names"
        if source and not Path(source).exists()
        else ""
    )


def _fit(order: Order, batch: Workload, samples: Samples, checkpoints: Checkpoints) -> Outcome:
    task, validating = order.task, order.task.split is not None
    experiment = _with_samples(order.experiment, samples)
    try:
        job = Job(experiment.config.seed, task.fold, checkpoints)
        result, model = evaluate_fold(experiment, batch.split, job, model_only=validating)
    except Exception as error:  # a plugin may raise anything, and the other trials must go on
        own = isinstance(error, UserError | TrainingError)
        return Outcome(
            task, Entry(reason=str(error) if own else f"{type(error).__name__}: {error}")
        )
    entry = Entry(result.score("model", batch.score))
    return (
        Outcome(task, entry)
        if validating
        else Outcome(task, entry, result=result, model_files=_files_of(model))
    )


def work(batch: Workload, samples: Samples, worker: str) -> Iterator[Outcome]:
    """One outcome for each order, in turn."""
    samples, pretraining = replace(samples, labels=batch.labels), batch.pretraining
    for order in batch.orders:
        if lacking := _lacking(order):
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
