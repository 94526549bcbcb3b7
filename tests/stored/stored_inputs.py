"""The data and configs behind the stored formats. Never change them: the stored runs hold their fingerprints."""

import shutil
from pathlib import Path

import numpy as np

LABELS = np.arange(36) % 3
DOMAINS = np.arange(36) // 18
_LAYOUTS = {"signals": "channels_time", "matrices": "spd", "frames": "frames"}


def inputs():
    """Whole numbers from NumPy's frozen generator, so that every platform and version gives the same bytes."""
    rng = np.random.RandomState(0)
    gains = 3 + (LABELS[:, None] == np.arange(4))
    signals = rng.randint(-9, 10, (36, 4, 48)) * gains[:, :, None]
    frames = rng.randint(0, 60, (36, 3, 6, 6)) * (2 + LABELS)[:, None, None, None]
    matrices = signals @ signals.transpose(0, 2, 1)
    return {
        "signals": signals.astype(float),
        "matrices": matrices.astype(float),
        "frames": frames.astype(np.uint8),
    }


def write_inputs(folder):
    for kind, X in inputs().items():
        np.savez(folder / f"{kind}.npz", X=X, y=LABELS, domains=DOMAINS)


def data_section(kind):
    rate = {"sfreq": 64} if kind == "signals" else {}
    return {"name": "arrays", "path": f"{kind}.npz", "layout": _LAYOUTS[kind], **rate}


# It chooses no recipe, so it ran under the defaults of its day.
RUN = {
    "data": {"name": "arrays", "path": "signals.npz", "layout": "channels_time"},
    "device": "cpu",
    "protocol": {"name": "kfold", "folds": 2},
}
SWEEP = RUN | {
    "pretrain": {"epochs": 2},
    "sweep": {"space": {"train.penalty": [0.01, 10]}, "validation": {"folds": 2}},
}

NUMBERS = LABELS + 0.25 * (np.arange(36) % 4)
AUTO_RUN = RUN | {"branches": "auto", "baselines": ["tangent"], "explain": False}


def sessions():
    """Four sessions of 24 signals, each with its own gains, so that `auto` chose to recentre."""
    rng = np.random.RandomState(1)
    labels, domains = np.arange(96) % 3, np.arange(96) // 24
    gains = (2 + (labels[:, None] == np.arange(3))) * rng.randint(1, 9, (4, 3))[domains]
    return (rng.randint(-9, 10, (96, 3, 24)) * gains[:, :, None]).astype(float), labels, domains


def restored(stored):
    """A copy of a stored folder here, beside the data that it names."""
    write_inputs(Path())
    shutil.copytree(stored, stored.name)
    for path in [*Path(stored.name).rglob("*.json"), *Path(stored.name).rglob("*.yaml")]:
        path.write_text(path.read_text().replace("/INPUTS", Path.cwd().as_posix()))
    return stored.name
