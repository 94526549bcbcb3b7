"""The Tune trial that works through a batch. It imports torch only once it runs, so that it starts fast."""

import pickle
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import ray
from ray import tune

from riemcl.cluster.workers import set_up_worker, worker_name
from riemcl.errors import TrainingError, UserError


@dataclass(repr=False)
class OpaqueWorkload:
    """Opaque to Tune, which copies, prints and keeps every trial's config. `samples` lie in the object store."""

    batch: bytes
    samples: Any
    threads: int

    def __deepcopy__(self, memo: dict[int, Any]) -> "OpaqueWorkload":
        return self

    def __repr__(self) -> str:
        return "batch"


class BatchTrainable(tune.Trainable):
    """Each step is one fit, reported at once, so a crash loses no finished one."""

    def setup(self, config: dict[str, Any]) -> None:
        self.reset_config(config)

    def reset_config(self, new_config: dict[str, Any]) -> bool:
        self._parcel: OpaqueWorkload = new_config["parcel"]
        self._outcomes: Iterator[Any] | None = None
        return True

    def step(self) -> dict[str, Any]:
        worker = worker_name()
        try:
            self._outcomes = self._outcomes or self._begin(worker)
            return {"outcome": pickle.dumps(next(self._outcomes))}
        # A trial's own errors are in its outcome. These are the worker's, and the driver raises them.
        except UserError as error:
            return {"outcome": pickle.dumps(error)}
        except Exception as error:
            fault = TrainingError(
                f"the worker {worker} cannot run trials: {type(error).__name__}: {error}"
            )
            return {"outcome": pickle.dumps(fault)}

    def _begin(self, worker: str) -> Iterator[Any]:
        if getattr(self, "_threads", None) != self._parcel.threads:
            self._threads = self._parcel.threads
            set_up_worker(self._threads)
        from riemcl.sweep.work import work

        return work(pickle.loads(self._parcel.batch), ray.get(self._parcel.samples), worker)
