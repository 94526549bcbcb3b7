from torch import Tensor

from riemcl import Descriptor


class Covariance(Descriptor):
    """The covariance of a signal's channels over time, or of a set's pixels over its frames."""

    def prepare(self, x: Tensor) -> Tensor:
        return x.flatten(2)
