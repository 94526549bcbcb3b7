"""Evaluates folds on a cluster's workers, one to a worker: those of a run, or of a whole benchmark."""

from collections.abc import Generator, Iterable, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from itertools import chain, islice
from pathlib import Path
from typing import Any

from riemcl.cluster.connection import check_address, connected
from riemcl.cluster.parcels import Parcel, files_of, in_memory, model_from
from riemcl.cluster.workers import ATTEMPTS, check_device, set_up_worker, share_of, worker_name
from riemcl.config.reading import Source, read_config
from riemcl.data.samples import Samples
from riemcl.errors import TrainingError, reason_of, warn
from riemcl.evaluation.folds import Fold
from riemcl.evaluation.results import FoldResult
from riemcl.experiment.plan.completing import prepare
from riemcl.experiment.plan.experiment import Experiment
from riemcl.experiment.run.folder import choose_folder, claim, settings_for
from riemcl.experiment.run.runs import Result, folds_of
from riemcl.experiment.run.scoring import evaluate_fold
from riemcl.job import Job, Progress


@dataclass(frozen=True, eq=False)
class FoldTask:
    """`model_only` leaves out baselines and diagnostics."""

    experiment: Experiment
    fold: Fold
    model_only: bool = False
    wants_model: bool = False


@dataclass(frozen=True)
class Evaluated:
    """A result, or the reason that there is none."""

    result: FoldResult | None = None
    reason: str = ""
    model_files: dict[str, bytes] = field(default_factory=dict)


def evaluate_here(task: FoldTask) -> Evaluated:
    job = Job(task.experiment.config.seed, task.fold.number)
    try:
        result, model = evaluate_fold(task.experiment, task.fold, job, model_only=task.model_only)
    except Exception as error:  # a plugin may raise anything, and the other folds must go on
        return Evaluated(reason=reason_of(error))
    return Evaluated(result, model_files=files_of(model) if task.wants_model else {})


def _on_worker(parcel: Parcel, samples: Samples, *details: Any) -> Evaluated:
    set_up_worker(threads=1)
    if lacking := parcel.lacking():
        return Evaluated(reason=f"the worker {worker_name()} lacks {lacking}")
    return evaluate_here(FoldTask(parcel.opened(samples), *details))


def evaluate_on_cluster(
    tasks: Iterable[FoldTask], address: str
) -> Generator[tuple[FoldTask, Evaluated], None, None]:
    """In the order in which they end. Tasks are drawn as workers come free, so few datasets are held at once."""
    tasks = iter(tasks)
    if (first := next(tasks, None)) is None:
        return
    tasks = chain([first], tasks)
    with connected(address):
        import ray

        evaluate = ray.remote(max_retries=ATTEMPTS - 1, max_calls=0)(
            _on_worker
        )  # keeps GPU workers too
        running: dict[Any, FoldTask] = {}
        held: tuple[Samples, Any] | None = None
        while True:
            room = 2 * max(share_of("cpu").slots, 1) - len(running)
            for task in islice(tasks, max(room, 0)):
                samples = task.experiment.samples
                if held is None or held[0] is not samples:
                    held = samples, ray.put(in_memory(samples))
                details = (task.fold, task.model_only, task.wants_model)
                gpus = share_of(task.experiment.config.device).gpus
                call = evaluate.options(num_cpus=1, num_gpus=gpus)
                running[call.remote(Parcel.of(task.experiment), held[1], *details)] = task
            if not running:
                return
            (ended,), _ = ray.wait(list(running))
            try:
                outcome = ray.get(ended)
            except ray.exceptions.RayTaskError as error:
                outcome = Evaluated(reason=f"a worker cannot run it: {reason_of(error.cause)}")
            except ray.exceptions.RayError:
                outcome = Evaluated(
                    reason=f"its worker died {ATTEMPTS} times, perhaps for lack of memory"
                )
            yield running.pop(ended), outcome


def run_on_cluster(
    config: Source,
    overrides: Sequence[str],
    out: str | Path | None,
    resume: bool,
    address: str,
    progress: Progress,
) -> Result:
    """`riemcl run` with one fold to a worker."""
    path = choose_folder(out, config, resume)
    check_address(address)
    settings = settings_for(path, read_config(config, overrides)) | {"sweep": None}
    experiment = prepare(settings, runs_here=False)
    check_device(experiment.config.device)
    folds = folds_of(experiment)
    with claim(path, experiment, "run", resume) as folder:
        results = {n: one for n in range(len(folds)) if (one := folder.finished_fold(n))}
        tasks = [
            FoldTask(experiment, f, wants_model=True) for f in folds if f.number not in results
        ]
        with closing(evaluate_on_cluster(tasks, address)) as outcomes:
            for task, outcome in outcomes:
                if outcome.result is None:
                    raise TrainingError(f"fold {task.fold.number} failed: {outcome.reason}")
                folder.save_fold(outcome.result, model_from(outcome.model_files))
                results[task.fold.number] = outcome.result
                for message in outcome.result.warnings:
                    warn(message)
                progress.folds(len(results), len(folds))
        return Result(path, folder.finish([results[fold.number] for fold in folds]))
