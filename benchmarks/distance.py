"""How well `model.distance` tells white noise and an unseen class from known classes.

    python benchmarks/distance.py DATA/suite/epilepsy.npz DATA/suite/natops.npz

Each of the first three classes is left out of training in turn. The figures are ROC AUCs against the
known classes' test samples: the mean, the lowest and the highest.
"""

import sys
import warnings
from pathlib import Path

import numpy as np
from sklearn.metrics import roc_auc_score

import riemcl

MOST_TRAIN, MOST_TEST, NOISES = 600, 300, 100


def aucs(X: np.ndarray, y: np.ndarray, is_train: np.ndarray, unseen: object) -> dict[str, float]:
    random = np.random.default_rng(0)
    train = random.permutation(np.flatnonzero(is_train & (y != unseen)))[:MOST_TRAIN]
    test = random.permutation(np.flatnonzero(~is_train & (y != unseen)))[:MOST_TEST]
    model = riemcl.SPDClassifier().fit(X[train], y[train]).model_
    noise = random.standard_normal((NOISES, *X.shape[1:]))
    mean, spread = X[train].mean((0, 2))[:, None], X[train].std((0, 2))[:, None]
    strangers = {
        "noise like the data": mean + spread * noise,
        "unit noise": noise,
        "unseen class": X[~is_train & (y == unseen)][:MOST_TEST],
    }
    known = model.distance(X[test])
    return {
        name: roc_auc_score([0] * len(known) + [1] * len(own), [*known, *model.distance(own)])
        for name, own in strangers.items()
    }


if __name__ == "__main__":
    warnings.simplefilter("ignore", riemcl.DataWarning)
    for path in map(Path, sys.argv[1:]):
        data = np.load(path)
        X, y = data["X"].astype(float), data["y"]
        rounds = [aucs(X, y, data["is_train"], unseen) for unseen in np.unique(y)[:3]]
        columns = {name: [one[name] for one in rounds] for name in rounds[0]}
        cells = [f"{k} {np.mean(v):.3f} ({min(v):.3f} to {max(v):.3f})" for k, v in columns.items()]
        print(f"{path.stem:<14}", "  ".join(cells), flush=True)
