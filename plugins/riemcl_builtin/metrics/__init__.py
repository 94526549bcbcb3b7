"""The built-in metrics, by the name that a config gives them."""

from riemcl_builtin.metrics.aim import AffineInvariant
from riemcl_builtin.metrics.lcm import LogCholesky
from riemcl_builtin.metrics.lem import LogEuclidean
from riemcl_builtin.metrics.power_euclidean import PowerEuclidean

PLUGINS: dict[str, type] = {
    "lem": LogEuclidean,
    "lcm": LogCholesky,
    "aim": AffineInvariant,
    "power_euclidean": PowerEuclidean,
}
