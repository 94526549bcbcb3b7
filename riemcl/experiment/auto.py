"""What `auto` is, for data of this shape and rate."""

from typing import Any

from riemcl.config.schema import Spec
from riemcl.data.samples import Samples
from riemcl.experiment.auto_images import image_branches
from riemcl.experiment.defaults import default_descriptor


def auto_branches(samples: Samples) -> dict[str, Spec]:
    if samples.layout == "frames":
        return image_branches(samples)
    return {"usual": {"descriptor": default_descriptor(samples)}}


def auto_defaults(samples: Samples) -> dict[str, Any]:
    """The keys beside `branches` whose defaults differ under `auto`."""
    return {"recenter": "auto", "train": {"class_weight": "balanced"}}
