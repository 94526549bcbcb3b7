"""The built-in protocols, by the name that a config gives them."""

from riemcl_builtin.protocols.given import Given
from riemcl_builtin.protocols.groups import Groups
from riemcl_builtin.protocols.holdout import Holdout
from riemcl_builtin.protocols.kfold import KFold
from riemcl_builtin.protocols.per_class import PerClass

PLUGINS: dict[str, type] = {
    "given": Given,
    "per_class": PerClass,
    "holdout": Holdout,
    "kfold": KFold,
    "groups": Groups,
}
