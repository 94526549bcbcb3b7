"""The built-in plugins. They register as a stranger's do, and import only what a stranger may."""

import riemcl
from riemcl_builtin import (
    augmentations,
    baselines,
    datasets,
    descriptors,
    encoders,
    heads,
    losses,
    metrics,
    protocols,
)

_FOLDERS = {
    "augmentation": augmentations,
    "baseline": baselines,
    "dataset": datasets,
    "descriptor": descriptors,
    "encoder": encoders,
    "head": heads,
    "loss": losses,
    "metric": metrics,
    "protocol": protocols,
}
# Any other name may have been a stranger's before it was ours, and then stays theirs.
_ALWAYS_BUILT_IN = {
    "augmentation": "crop dropout_twice image ms pre_spe rp subsample tp",
    "dataset": "arrays digits image_sets matrices mne moabb videos",
    "descriptor": "covariance delay_embedding filter_bank pixel_features precomputed",
    "encoder": "spdnet tsmnet",
    "head": "logeig spd_mlr",
    "loss": "infonce rml",
    "metric": "aim lcm lem power_euclidean",
    "protocol": "given groups holdout kfold per_class",
    "baseline": "mdm supervised tangent untrained",
}


@riemcl.hookimpl
def riemcl_register(registry: riemcl.Registry) -> None:
    for kind, folder in _FOLDERS.items():
        for name, cls in folder.PLUGINS.items():
            registry.add(kind, name, cls, yields=name not in _ALWAYS_BUILT_IN[kind].split())
