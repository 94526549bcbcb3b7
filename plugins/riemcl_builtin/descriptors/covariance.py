from pydantic import PositiveFloat
from torch import Tensor

from riemcl import Descriptor, Shrinkage


class Covariance(Descriptor):
    """The covariance of a signal's channels over time, or of a set's pixels over its frames.

    `velocity` takes the differences between successive time points instead of the values.
    """

    def __init__(
        self,
        *,
        velocity: bool = False,
        ridge: PositiveFloat = 1e-3,
        ridge_absolute: PositiveFloat | None = None,
        shrinkage: Shrinkage = 0.0,
        center: bool = True,
    ) -> None:
        super().__init__(ridge=ridge, ridge_absolute=ridge_absolute, shrinkage=shrinkage, center=center)
        self.velocity = velocity

    def prepare(self, x: Tensor) -> Tensor:
        return x.flatten(2).diff(dim=1) if self.velocity and x.shape[1] > 1 else x.flatten(2)
