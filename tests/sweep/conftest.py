import numpy as np
import pytest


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
            "train": {
                "head": {"name": "spd_mlr", "metric": {"name": "power_euclidean"}},
                "penalty": 0.01,
            },
            "alternatives": [],
            "baselines": ["mdm"],
            "sweep": {"space": space, **sweep},
        }

    return make
