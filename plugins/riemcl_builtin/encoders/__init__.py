"""The built-in encoders, by the name that a config gives them."""

from riemcl_builtin.encoders.spdnet import SPDNet
from riemcl_builtin.encoders.tangent import Tangent
from riemcl_builtin.encoders.tsmnet import TSMNet

PLUGINS: dict[str, type] = {
    "spdnet": SPDNet,
    "tangent": Tangent,
    "tsmnet": TSMNet,
}
