"""The built-in baselines, by the name that a config gives them."""

from riemcl_builtin.baselines.csp import CommonSpatialPatterns
from riemcl_builtin.baselines.mdm import MDM
from riemcl_builtin.baselines.minirocket import MiniRocket
from riemcl_builtin.baselines.tangent import Tangent
from riemcl_builtin.baselines.twins import Supervised, Untrained
from riemcl_builtin.baselines.xdawn import Xdawn

PLUGINS: dict[str, type] = {
    "untrained": Untrained,
    "supervised": Supervised,
    "tangent": Tangent,
    "mdm": MDM,
    "csp": CommonSpatialPatterns,
    "minirocket": MiniRocket,
    "xdawn": Xdawn,
}
