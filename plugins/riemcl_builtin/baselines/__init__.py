"""The built-in baselines, by the name that a config gives them."""

from riemcl_builtin.baselines.csp import CommonSpatialPatterns
from riemcl_builtin.baselines.minirocket import MiniRocket
from riemcl_builtin.baselines.xdawn import Xdawn

PLUGINS: dict[str, type] = {
    "csp": CommonSpatialPatterns,
    "minirocket": MiniRocket,
    "xdawn": Xdawn,
}
