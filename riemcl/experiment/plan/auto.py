"""What `auto` is, for data of this shape and rate."""

from typing import Any

from riemcl.data.samples import Samples
from riemcl.experiment.plan.auto_images import image_branches
from riemcl.experiment.plan.auto_signals import signal_branches, signal_views
from riemcl.plugins.kinds import Spec

# A large ridge that matrices came with hides their small eigenvalues, and their scale may be noise.
_OTHER_READINGS = (
    {"name": "precomputed", "strip_ridge": True, "ridge": 5e-3},
    {"name": "precomputed", "strip_ridge": True, "normalize": True, "ridge": 5e-3},
)


def auto_branches(samples: Samples) -> dict[str, Spec]:
    if samples.layout == "frames":
        return image_branches(samples)
    if samples.layout == "spd":
        encoder = {"name": "tangent", "ridge": 1e-4}
        return {"matrix": {"descriptor": {"name": "precomputed"}, "encoder": encoder}}
    return signal_branches(samples)


def auto_defaults(samples: Samples) -> dict[str, Any]:
    """The keys beside `branches` whose defaults differ under `auto`."""
    train: dict[str, Any] = {"class_weight": "balanced"}
    defaults: dict[str, Any] = {"recenter": "auto", "train": train}
    if not samples.has_numbers:
        train |= {"self_training": True, "robust": True, "contrast": signal_views(samples)}
    if samples.layout == "spd":
        defaults["alternatives"] = [{"branches.matrix.descriptor": one} for one in _OTHER_READINGS]
    elif samples.layout != "frames":
        defaults |= {"dtype": "float32", "explain": True}
    return defaults
