"""The content of result.json and predictions.csv."""

import platform
from collections.abc import Sequence
from importlib.metadata import version

import numpy as np
from sklearn.metrics import confusion_matrix

from riemcl.evaluation.results import FoldResult, Spread, Summary
from riemcl.evaluation.scores import SCORES
from riemcl.experiment.experiment import Experiment
from riemcl.plugins.registry import KINDS, registry
from riemcl.storage import FORMAT, csv_text


def _versions() -> dict[str, str]:
    plugins = {
        p.package: p.version for kind in KINDS for p in registry().plugins(kind) if p.version
    }
    libraries = {
        name: version(name) for name in ("torch", "geoopt", "numpy", "scipy", "scikit-learn")
    }
    return plugins | libraries | {"python": platform.python_version()}


def _spread(values: list[float]) -> Spread:
    std = float(np.std(values, ddof=1)) if len(values) > 1 else 0.0
    return {"mean": float(np.mean(values)), "std": std, "folds": values}


def summarize(experiment: Experiment, folds: Sequence[FoldResult]) -> Summary:
    """A fit has one fold without predictions, so its scores are empty."""
    samples, first = experiment.samples, folds[0]
    summary: Summary = {
        "format": FORMAT,
        "scores": {
            method: {name: _spread([fold.score(method, name) for fold in folds]) for name in SCORES}
            for method in first.predictions
        },
        "transductive": any(fold.transductive for fold in folds),
        "baseline_metric": experiment.config.baseline_metric,
        "data": {
            "description": samples.describe_axes(),
            "samples": len(samples),
            "labelled": int(samples.labelled.sum()),
            "matrix_size": experiment.matrix_size,
            "fingerprint": samples.fingerprint,
        },
        "classes": samples.classes.tolist(),
        "folds": [
            {
                "train": fold.train_size,
                "test": len(fold.samples),
                "alternative": fold.alternative,
                "seconds": fold.seconds,
                "history": fold.history,
                "branches": fold.branches,
                "method_seconds": fold.method_seconds,
            }
            for fold in folds
        ],
        "diagnostics": first.diagnostics,
        "warnings": list(
            dict.fromkeys([*experiment.warnings, *(w for fold in folds for w in fold.warnings)])
        ),
        "versions": _versions(),
    }
    if first.predictions:
        labels = [label for fold in folds for label in fold.labels]
        predicted = [label for fold in folds for label in fold.predictions["model"]]
        summary["confusion"] = confusion_matrix(labels, predicted, labels=samples.classes).tolist()
    return summary


def predictions_csv(folds: Sequence[FoldResult]) -> str:
    rows = [
        (fold.number, *row)
        for fold in folds
        for row in zip(fold.samples, fold.labels, fold.predictions["model"], strict=True)
    ]
    return csv_text([("fold", "sample", "label", "predicted"), *rows])
