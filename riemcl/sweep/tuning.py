"""Runs the dispatcher's batches as Ray Tune trials."""

import pickle
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import ray
from ray import tune
from ray.tune.experiment import Trial
from ray.tune.progress_reporter import TrialProgressCallback
from ray.tune.schedulers import FIFOScheduler
from ray.tune.search import Searcher

from riemcl.cluster.connection import environment
from riemcl.cluster.parcels import in_memory
from riemcl.cluster.workers import Share, share_of
from riemcl.errors import TrainingError, UserError
from riemcl.sweep.dispatch import Dispatcher
from riemcl.sweep.ledger import FitId
from riemcl.sweep.settings import Sweep
from riemcl.sweep.trainable import BatchTrainable, OpaqueWorkload

_FAILED_STARTS_PER_SLOT = 5


def share_for(sweep: Sweep, device: str, *, may_grow: bool) -> Share:
    if not (may_grow or share_of(device, sweep.threads, 0).slots):
        raise UserError(f"sweep.threads is {sweep.threads}, but Ray finds fewer cores here")
    share = share_of(device, sweep.threads, sweep.gpus)
    if not (may_grow or share.slots):
        raise UserError(f"sweep.gpus is {share.gpus}, but Ray finds no GPU here")
    return share


@dataclass
class _Assignment:
    parcel: OpaqueWorkload
    left: list[FitId]
    started: bool = False


@dataclass
class _Board:
    """What Tune's three hooks share. Tune hides errors raised in its events, so those only fill `inbox` and `lost`."""

    dispatcher: Dispatcher
    share: Share
    assignments: dict[str, _Assignment] = field(default_factory=dict)
    inbox: list[bytes] = field(default_factory=list)
    lost: list[tuple[_Assignment, str]] = field(default_factory=list)

    def __getstate__(self) -> dict[str, Any]:
        """Tune pickles its hooks for a restore that is never used here."""
        return {}

    def close(self, trial: Trial) -> _Assignment | None:
        if assignment := self.assignments.pop(trial.trial_id, None):
            assignment.parcel.batch = b""  # Tune keeps the parcel to the end
        return assignment


class _Batches(Searcher):
    def __init__(self, board: _Board) -> None:
        super().__init__()
        self._board = board
        self._stored: dict[int, Any] = {}

    def suggest(self, trial_id: str) -> Any:
        board = self._board
        if board.dispatcher.finished:
            return Searcher.FINISHED
        if (ready := board.dispatcher.next_batch()) is None:
            return None
        batch, samples = ready
        if id(samples) not in self._stored:
            self._stored[id(samples)] = ray.put(in_memory(samples))
        parcel = OpaqueWorkload(pickle.dumps(batch), self._stored[id(samples)], board.share.threads)
        board.assignments[trial_id] = _Assignment(parcel, [order.task for order in batch.orders])
        return {"parcel": parcel}

    def on_trial_complete(
        self, trial_id: str, result: dict[str, Any] | None = None, error: bool = False
    ) -> None:
        """Results have come through `_OutcomeRecorder`."""


class _KeepWarm(FIFOScheduler):
    """Holds a finished trial's worker until a new trial can take it over.

    Tune alone would end all idle workers but one between rounds, and each new one imports torch again.
    """

    def __init__(self, board: _Board) -> None:
        super().__init__()
        self._board = board
        self._idle: list[Trial] = []
        self._served: set[str] = set()

    def on_trial_result(self, tune_controller: Any, trial: Trial, result: dict[str, Any]) -> str:
        assignment = self._board.assignments[trial.trial_id]
        self._board.inbox.append(result["outcome"])
        del assignment.left[0]
        if assignment.left:
            return self.CONTINUE
        self._board.close(trial)
        self._idle.append(trial)
        return self.NOOP

    def choose_trial_to_run(self, tune_controller: Any) -> Trial | None:
        while self._idle and self._board.dispatcher.finished:
            tune_controller.stop_trial(self._idle.pop())
        for trial_id, assignment in self._board.assignments.items():
            if self._idle and not assignment.started and trial_id not in self._served:
                self._served.add(trial_id)
                tune_controller.stop_trial(self._idle.pop())
                return next(
                    trial
                    for trial in tune_controller.get_live_trials()
                    if trial.trial_id == trial_id
                )
        return None


class _OutcomeRecorder(tune.Callback):
    def __init__(self, board: _Board) -> None:
        self._board, self._failed_starts = board, 0

    def on_trial_start(
        self, iteration: int, trials: list[Trial], trial: Trial, **info: Any
    ) -> None:
        self._board.assignments[trial.trial_id].started = True

    def on_trial_result(
        self, iteration: int, trials: list[Trial], trial: Trial, result: dict[str, Any], **info: Any
    ) -> None:
        result.pop("outcome", None)  # it may hold a model, and Tune keeps each trial's last result

    def on_trial_error(
        self, iteration: int, trials: list[Trial], trial: Trial, **info: Any
    ) -> None:
        if assignment := self._board.close(trial):
            self._board.lost.append(
                (assignment, Path(trial.error_file).read_text() if trial.error_file else "")
            )

    def on_step_end(self, iteration: int, trials: list[Trial], **info: Any) -> None:
        board = self._board
        while board.inbox:
            if isinstance(outcome := pickle.loads(board.inbox.pop(0)), Exception):
                raise outcome
            board.dispatcher.record(outcome)
        while board.lost:
            assignment, error = board.lost.pop(0)
            self._failed_starts += not assignment.started
            if self._failed_starts > _FAILED_STARTS_PER_SLOT * max(board.share.slots, 1):
                raise TrainingError(
                    f"workers fail to start; does every node have this riemcl?\n{error.strip()}"
                )
            board.dispatcher.retry(assignment.left, started=assignment.started)


class _Silent(TrialProgressCallback):
    """Takes the place of Tune's own, which prints a line for each trial at any verbosity."""

    def on_trial_complete(
        self, iteration: int, trials: list[Trial], trial: Trial, **info: Any
    ) -> None: ...


def run_on_tune(dispatcher: Dispatcher, share: Share, scratch: Path) -> None:
    """The ledger is the sweep's only state, so Tune's logs and snapshots are off, and no storage is shared."""
    board = _Board(dispatcher, share)
    with environment(
        RAY_AIR_NEW_OUTPUT="0",  # the new output prints a banner at any verbosity
        TUNE_DISABLE_AUTO_CALLBACK_LOGGERS="1",
        TUNE_DISABLE_SIGINT_HANDLER="1",
        TUNE_GLOBAL_CHECKPOINT_S=str(10**9),
        TUNE_MAX_PENDING_TRIALS_PG=str(max(share.slots, 1)),
    ):
        tune.Tuner(
            tune.with_resources(BatchTrainable, {"cpu": share.threads, "gpu": share.gpus}),
            tune_config=tune.TuneConfig(
                search_alg=_Batches(board),
                scheduler=_KeepWarm(board),
                num_samples=-1,
                reuse_actors=True,
                trial_dirname_creator=lambda trial: trial.trial_id,
            ),
            run_config=tune.RunConfig(
                name="sweep",
                storage_path=str(scratch / "tune"),
                verbose=0,
                callbacks=[_OutcomeRecorder(board), _Silent()],
                checkpoint_config=tune.CheckpointConfig(checkpoint_at_end=False),
            ),
        ).fit()
    if not dispatcher.finished:
        raise TrainingError("Ray Tune stopped before the sweep was done: continue it with --resume")
