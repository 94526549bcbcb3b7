"""Learning on symmetric positive definite matrices."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from riemcl.errors import DataWarning, UserError, warn
    from riemcl.interfaces.dataset import Data, Dataset, Layout
    from riemcl.limits import MAX_MATRIX_SIZE, MAX_UNPACKED_BYTES

# Names load on first use, so that the command line starts without torch.
_HOMES = {
    "errors": ["DataWarning", "UserError", "warn"],
    "limits": ["MAX_MATRIX_SIZE", "MAX_UNPACKED_BYTES"],
    "interfaces.dataset": ["Data", "Dataset", "Layout"],
}


def __getattr__(name: str) -> Any:
    for home, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"riemcl.{home}"), name)
    raise AttributeError(f"module 'riemcl' has no attribute '{name}'")
