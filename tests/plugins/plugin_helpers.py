"""A small experiment, and packages that are installed for the length of a test."""

import sys
from contextlib import contextmanager

import numpy as np
import pytest

from riemcl.plugins.registry import registry


def small_config(folder, *, ragged=False):
    """Two classes that differ in their loudest channels. Ragged sets are low-rank or dense, in three buckets."""
    rng, labels = np.random.default_rng(0), np.arange(24) % 2
    lengths = np.resize([5, 20, 40], 24) if ragged else np.full(24, 30)
    gains = np.array([[4, 4, 4, 1, 1, 1], [1, 1, 1, 4, 4, 4]])
    sets = [
        rng.normal(size=(length, 6)) * gains[label]
        for length, label in zip(lengths, labels, strict=True)
    ]
    np.savez(
        folder / "data.npz",
        y=labels,
        **({"X": np.vstack(sets), "lengths": lengths} if ragged else {"X": sets}),
    )
    return {
        "device": "cpu",
        "data": {"name": "arrays", "path": str(folder / "data.npz"), "layout": "time_channels"},
        "descriptor": {"name": "covariance", "ridge": 0.1},
        "protocol": {"name": "holdout", "test": 0.34, "repeats": 1},
        "encoder": {"name": "spdnet", "dims": [6, 4], "init": "random"},
        "pretrain": {
            "epochs": 2,
            "views": "one",
            "optimizer": {"manifold_lr": 0.01},
            "augmentations": {"tp": {}},
            "losses": {"infonce": {}},
        },
        "train": {
            "epochs": 15,
            "optimizer": {"lr": 0.05, "manifold_lr": 0.01},
            "head": {"name": "logeig"},
        },
        "alternatives": [],
        "baselines": [],
    }


def write_package(site, name, module, source=None):
    """What pip leaves behind for a package with one entry point."""
    info = site / f"{name.replace('-', '_')}-1.0.dist-info"
    info.mkdir(parents=True)
    (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text(f"[riemcl]\nmine = {module}\n")
    if source is not None:
        (site / f"{module}.py").write_text(source)


@contextmanager
def installed(site):
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(site)
        registry.cache_clear()
        try:
            yield
        finally:
            registry.cache_clear()
            for module in site.glob("*.py"):
                sys.modules.pop(module.stem, None)
