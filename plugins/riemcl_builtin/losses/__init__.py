"""The built-in losses, by the name that a config gives them."""

from riemcl_builtin.losses.infonce import InfoNCE
from riemcl_builtin.losses.rml import RML

PLUGINS: dict[str, type] = {
    "infonce": InfoNCE,
    "rml": RML,
}
