"""The defaults that depend on the data."""

from typing import Any

import numpy as np

from riemcl.config.schema import Spec
from riemcl.data.samples import Samples

# Past this many samples times size³, the affine-invariant baselines would take minutes a fold.
_MOST_AIM_WORK = 1e10
DEFAULT_HEAD = {"name": "logeig"}


def default_descriptor(samples: Samples) -> Spec:
    if samples.layout == "spd":
        return {"name": "precomputed"}
    if samples.layout != "frames" and samples.sfreq:
        return {"name": "filter_bank"}
    return {"name": "covariance"}


def _default_protocol(samples: Samples) -> Spec:
    if samples.is_train is not None and 0 < samples.is_train[samples.labelled].mean() < 1:
        return {"name": "given"}
    smallest_class = min(np.unique(samples.labels[samples.labelled], return_counts=True)[1], default=5)
    groups = 0 if samples.groups is None else len(np.unique(samples.groups[samples.labelled]))
    if 2 <= groups <= 20:
        return {"name": "groups"}
    return {"name": "kfold", "folds": int(np.clip(smallest_class, 2, 5))}


def defaults_for(samples: Samples, descriptor: Spec, size: int) -> dict[str, Any]:
    """Every default, for matrices of this size from this descriptor."""
    views = {"tp": {}} if samples.layout == "spd" else {"subsample": {"disjoint": True}}
    return {
        "descriptor": descriptor,
        "protocol": _default_protocol(samples),
        "encoder": {"name": "spdnet", "init": "principal"},
        "pretrain": {"views": "both", "augmentations": views, "losses": {"infonce": {}}},
        "train": {"head": DEFAULT_HEAD},
        "baseline_metric": "auto",
    }


def baseline_metric_for(samples: Samples, size: int) -> str:
    return "aim" if len(samples) * size**3 <= _MOST_AIM_WORK else "lem"
