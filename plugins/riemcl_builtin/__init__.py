"""The built-in plugins. They register as a stranger's do, and import only what a stranger may."""

import riemcl
from riemcl_builtin.augmentations.crop import Crop
from riemcl_builtin.augmentations.dropout_twice import DropoutTwice
from riemcl_builtin.augmentations.image import Image
from riemcl_builtin.augmentations.ms import MatrixScaling
from riemcl_builtin.augmentations.pre_spe import PreSPE
from riemcl_builtin.augmentations.rp import RandomPerturbation
from riemcl_builtin.augmentations.subsample import Subsample
from riemcl_builtin.augmentations.tp import TangentPerturbation
from riemcl_builtin.datasets import DATASETS
from riemcl_builtin.descriptors.covariance import Covariance
from riemcl_builtin.descriptors.delay_embedding import DelayEmbedding
from riemcl_builtin.descriptors.filter_bank import FilterBank
from riemcl_builtin.descriptors.pixel_features import PixelFeatures
from riemcl_builtin.descriptors.precomputed import Precomputed
from riemcl_builtin.encoders.spdnet import SPDNet
from riemcl_builtin.encoders.tsmnet import TSMNet
from riemcl_builtin.heads.logeig import LogEig
from riemcl_builtin.heads.spd_mlr import SPDMLR
from riemcl_builtin.losses.infonce import InfoNCE
from riemcl_builtin.losses.rml import RML
from riemcl_builtin.metrics.aim import AffineInvariant
from riemcl_builtin.metrics.lcm import LogCholesky
from riemcl_builtin.metrics.lem import LogEuclidean
from riemcl_builtin.metrics.power_euclidean import PowerEuclidean
from riemcl_builtin.protocols.given import Given
from riemcl_builtin.protocols.groups import Groups
from riemcl_builtin.protocols.holdout import Holdout
from riemcl_builtin.protocols.kfold import KFold
from riemcl_builtin.protocols.per_class import PerClass

_PLUGINS: dict[str, dict[str, type]] = {
    "metric": {"lem": LogEuclidean, "lcm": LogCholesky, "aim": AffineInvariant, "power_euclidean": PowerEuclidean},
    "augmentation": {
        "rp": RandomPerturbation,
        "tp": TangentPerturbation,
        "ms": MatrixScaling,
        "pre_spe": PreSPE,
        "dropout_twice": DropoutTwice,
        "subsample": Subsample,
        "crop": Crop,
        "image": Image,
    },
    "encoder": {"spdnet": SPDNet, "tsmnet": TSMNet},
    "loss": {"infonce": InfoNCE, "rml": RML},
    "head": {"logeig": LogEig, "spd_mlr": SPDMLR},
    "descriptor": {
        "covariance": Covariance,
        "pixel_features": PixelFeatures,
        "filter_bank": FilterBank,
        "delay_embedding": DelayEmbedding,
        "precomputed": Precomputed,
    },
    "dataset": dict(DATASETS),
    "protocol": {"given": Given, "per_class": PerClass, "holdout": Holdout, "kfold": KFold, "groups": Groups},
}


@riemcl.hookimpl
def riemcl_register(registry: riemcl.Registry) -> None:
    for kind, plugins in _PLUGINS.items():
        for name, cls in plugins.items():
            registry.add(kind, name, cls)
