"""Learning on symmetric positive definite matrices: contrastive pretraining and Riemannian classifiers."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from riemcl import spd as spd
    from riemcl import sweep as sweep
    from riemcl import testing as testing
    from riemcl.errors import DataWarning as DataWarning
    from riemcl.errors import TrainingError as TrainingError
    from riemcl.errors import UserError as UserError
    from riemcl.errors import listing as listing
    from riemcl.errors import warn as warn
    from riemcl.estimator import SPDClassifier as SPDClassifier
    from riemcl.hooks import hookimpl as hookimpl
    from riemcl.interfaces.augmentation import Augmentation as Augmentation
    from riemcl.interfaces.augmentation import Stage as Stage
    from riemcl.interfaces.dataset import Data as Data
    from riemcl.interfaces.dataset import Dataset as Dataset
    from riemcl.interfaces.dataset import Layout as Layout
    from riemcl.interfaces.descriptor import Descriptor as Descriptor
    from riemcl.interfaces.descriptor import Shrinkage as Shrinkage
    from riemcl.interfaces.encoder import Encoder as Encoder
    from riemcl.interfaces.encoder import Encoding as Encoding
    from riemcl.interfaces.encoder import Inputs as Inputs
    from riemcl.interfaces.head import Head as Head
    from riemcl.interfaces.loss import Loss as Loss
    from riemcl.interfaces.loss import LossBatch as LossBatch
    from riemcl.interfaces.metric import Metric as Metric
    from riemcl.interfaces.metric import PullbackMetric as PullbackMetric
    from riemcl.interfaces.protocol import Protocol as Protocol
    from riemcl.limits import MAX_MATRIX_SIZE as MAX_MATRIX_SIZE
    from riemcl.limits import MAX_UNPACKED_BYTES as MAX_UNPACKED_BYTES
    from riemcl.model import Model as Model
    from riemcl.model_files import load as load
    from riemcl.registry import Registry as Registry
    from riemcl.registry import create as create
    from riemcl.runs import Result as Result
    from riemcl.runs import fit as fit
    from riemcl.runs import run as run

__version__ = "0.1.0"

# Names load on first use, so that the command line starts without torch.
_HOMES = {
    "errors": ["DataWarning", "TrainingError", "UserError", "listing", "warn"],
    "estimator": ["SPDClassifier"],
    "hooks": ["hookimpl"],
    "interfaces.augmentation": ["Augmentation", "Stage"],
    "interfaces.dataset": ["Data", "Dataset", "Layout"],
    "interfaces.descriptor": ["Descriptor", "Shrinkage"],
    "interfaces.encoder": ["Encoder", "Encoding", "Inputs"],
    "interfaces.head": ["Head"],
    "interfaces.loss": ["Loss", "LossBatch"],
    "interfaces.metric": ["Metric", "PullbackMetric"],
    "interfaces.protocol": ["Protocol"],
    "limits": ["MAX_MATRIX_SIZE", "MAX_UNPACKED_BYTES"],
    "model": ["Model"],
    "model_files": ["load"],
    "registry": ["Registry", "create"],
    "runs": ["Result", "fit", "run"],
}
_MODULES = ["spd", "sweep", "testing"]
__all__ = [*_MODULES, *(name for names in _HOMES.values() for name in names)]


def __dir__() -> list[str]:
    return __all__


if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name in _MODULES:
            return import_module(f"riemcl.{name}")
        for home, names in _HOMES.items():
            if name in names:
                return getattr(import_module(f"riemcl.{home}"), name)
        raise AttributeError(f"module 'riemcl' has no attribute '{name}'")
