"""Hands the plan's tasks out in batches, and files what comes back."""

import logging
from collections import Counter
from collections.abc import Iterator
from itertools import islice

from riemcl.cluster.parcels import model_from
from riemcl.cluster.workers import ATTEMPTS
from riemcl.data.samples import Samples
from riemcl.errors import TrainingError, warn
from riemcl.experiment.plan.experiment import Experiment
from riemcl.experiment.run.folder import RunFolder
from riemcl.job import Progress
from riemcl.sweep.ledger import Entry, FitId
from riemcl.sweep.plan import Plan
from riemcl.sweep.points import digest
from riemcl.sweep.work import Order, Outcome, Workload

logger = logging.getLogger("riemcl")
# Large enough to hide Tune's cost of starting a trial, and small enough to keep a cluster busy.
_BATCH_SIZE = 6


class Dispatcher:
    """Tasks queue by pretraining. While one batch makes a pretraining, the rest of its queue waits for it."""

    def __init__(self, plan: Plan, folder: RunFolder, progress: Progress) -> None:
        self._plan, self._ledger, self._folder, self._progress = plan, plan.ledger, folder, progress
        self._shares = any(key.split(".")[0] == "train" for key in plan.space.axes)
        self._queues: dict[str, list[FitId]] = {}
        self._pretrainers: dict[str, FitId] = {}
        self._asked: set[FitId] = set()
        self._losses: Counter[FitId] = Counter()
        self._ledger.load()
        # A fold's own files say whether it is finished, also where a run began without Ray.
        for task in [task for task in self._ledger.entries if task.split is None]:
            if folder.finished_fold(task.fold) is None:
                del self._ledger.entries[task]
        for selection in plan.selections:
            if not selection.splits and folder.finished_fold(selection.fold):
                self._ledger.entries.setdefault(
                    FitId(selection.fold, None, selection.points[0].id), Entry()
                )
        self._awaited: dict[Iterator[list[FitId]], set[FitId]] = {
            plan.steps(f.number): set() for f in plan.folds
        }
        self._advance()

    @property
    def finished(self) -> bool:
        return not self._awaited

    def next_batch(self) -> tuple[Workload, Samples] | None:
        name = next((name for name in self._queues if name not in self._pretrainers), None)
        if name is None:
            return None
        queue = iter(self._queues[name])
        tasks, self._queues[name] = list(islice(queue, _BATCH_SIZE)), list(queue)
        if not self._queues[name]:
            del self._queues[name]
        first, experiment = tasks[0], self._experiment(tasks[0])
        pretraining = self._ledger.pretraining(name)
        wanted = (
            self._shares
            and first.split is not None
            and bool(experiment.config.pretrain)
            and not pretraining
        )
        if wanted:
            self._pretrainers[name] = first
        if first.split is None:
            split, labels = self._plan.folds[first.fold], experiment.samples.labels
        else:
            validation = self._plan.validations[first.fold]
            split, labels = validation.splits[first.split], validation.labels
        orders = [Order.of(task, self._experiment(task)) for task in tasks]
        return Workload(
            orders, split, labels, self._plan.sweep.score, pretraining, wanted
        ), experiment.samples

    def record(self, outcome: Outcome) -> None:
        task, entry = outcome.task, outcome.entry
        if entry.reason and task.split is None:
            raise TrainingError(
                f"the winner of fold {task.fold} could not be refitted: {entry.reason}"
            )
        if entry.reason and not any(
            e.reason for t, e in self._ledger.entries.items() if t.point == task.point
        ):
            logger.info("Failed: %s: %s", self._plan.points[task.point], entry.reason)
        if outcome.pretraining:
            self._ledger.keep_pretraining(self._pretraining_name(task), outcome.pretraining)
        if outcome.result:
            self._folder.save_fold(outcome.result, model_from(outcome.model_files))
            for message in outcome.result.warnings:
                warn(message)
        self._ledger.add(task, entry)
        self._release(task)
        for awaited in self._awaited.values():
            awaited.discard(task)
        self._advance()

    def retry(self, tasks: list[FitId], *, started: bool) -> None:
        """Takes back what a lost worker had left. The task that was running may itself be what kills workers."""
        first = tasks[0]
        self._release(first)
        self._losses[first] += started
        hopeless = self._losses[first] >= ATTEMPTS
        for task in tasks[1:] if hopeless else tasks:
            self._queue(task)
        if hopeless:
            self.record(
                Outcome(
                    first,
                    Entry(reason=f"its worker died {ATTEMPTS} times, perhaps for lack of memory"),
                )
            )
        elif started:
            logger.info("A worker was lost; its trials run again")

    def _experiment(self, task: FitId) -> Experiment:
        experiment = self._plan.points[task.point].experiment
        assert experiment is not None
        return experiment

    def _pretraining_name(self, task: FitId) -> str:
        before_labels = self._experiment(task).config.plain() | {
            "train": None,
            "alternatives": None,
        }
        return f"{task.fold}-{task.split}-{digest(before_labels)}"

    def _queue(self, task: FitId) -> None:
        self._queues.setdefault(self._pretraining_name(task), []).append(task)

    def _release(self, task: FitId) -> None:
        self._pretrainers = {
            name: maker for name, maker in self._pretrainers.items() if maker != task
        }

    def _advance(self) -> None:
        """Moves each fold on as far as the ledger allows. After a restart, this replays the finished rounds."""
        for steps, awaited in list(self._awaited.items()):
            while not awaited and (tasks := next(steps, None)) is not None:
                missing = [task for task in tasks if task not in self._ledger.entries]
                awaited.update(missing)
                for task in missing:
                    if task not in self._asked:
                        self._queue(task)
                self._asked.update(tasks)
            if not awaited:
                del self._awaited[steps]
        left = len(set().union(*self._awaited.values()))
        self._progress.epochs("fits", len(self._asked) - left, len(self._asked), None)
