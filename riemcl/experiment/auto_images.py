"""The branches of `auto` for image sets and video."""

from riemcl.config.schema import Spec
from riemcl.data.samples import Samples


def image_branches(samples: Samples) -> dict[str, Spec]:
    return {
        "texture": {
            "descriptor": {"name": "pixel_features"},
            "augmentations": {"subsample": {"fraction": 0.01}},
            "invariance": 1.0,
        },
        "appearance": {"descriptor": {"name": "covariance", "center": False, "thumbnail": 10}},
    }
