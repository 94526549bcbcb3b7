import logging
import pickle

import numpy as np
import pytest
import torch

from riemcl.sweep import running
from riemcl.sweep.work import work


@pytest.fixture(scope="session")
def arrays():
    """Three overlapping classes of 5×5 matrices, with a given split and twelve groups."""
    rng = np.random.default_rng(0)
    y = np.arange(72) % 3
    signals = rng.normal(size=(72, 5, 12))
    signals[np.arange(72), y] *= 1.5
    X = signals @ signals.transpose(0, 2, 1)
    return {"X": X, "y": y, "is_train": np.arange(72) < 54, "groups": np.arange(72) // 6}


@pytest.fixture(scope="session")
def small_config(arrays, tmp_path_factory):
    def make(space, changes=None, **sweep):
        path = tmp_path_factory.mktemp("data") / "data.npz"
        np.savez(path, **(arrays | (changes or {})))
        return {
            "data": {"name": "arrays", "path": str(path), "layout": "spd"},
            "device": "cpu",
            "descriptor": {"name": "precomputed"},
            "protocol": {"name": "given"},
            "encoder": {"name": "spdnet", "dims": [5, 4]},
            "pretrain": {"epochs": 1, "augmentations": {"tp": {}}, "losses": {"infonce": {}}},
            "train": {"head": {"name": "spd_mlr", "metric": {"name": "power_euclidean"}}, "penalty": 0.01},
            "alternatives": [],
            "baselines": ["mdm"],
            "sweep": {"space": space, **sweep},
        }

    return make


class InlineWorkers:
    """Stands in for Ray. `newest_first` turns round the order in which batches finish; `limit` cuts a sweep short."""

    def __init__(self):
        self.batches, self.tasks, self.newest_first, self.limit = [], [], False, None

    def __call__(self, dispatcher, plan, address):
        running = []
        while not dispatcher.finished:
            running += iter(dispatcher.next_batch, None)
            batch, samples = running.pop(-1 if self.newest_first else 0)
            self.batches.append(batch)
            for outcome in work(pickle.loads(pickle.dumps(batch)), samples, "inline"):
                if len(self.tasks) == self.limit:
                    raise KeyboardInterrupt
                self.tasks.append(outcome.task)
                dispatcher.record(outcome)


@pytest.fixture
def workers(monkeypatch, caplog):
    """Sweeps run in this process on one thread, and draw no report."""
    caplog.set_level(logging.INFO, "riemcl")
    monkeypatch.setattr(running, "_execute", inline := InlineWorkers())
    monkeypatch.setattr("riemcl.report.write_report", lambda folders, out: None)
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    yield inline
    torch.set_num_threads(threads)
