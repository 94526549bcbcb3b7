from torch import Tensor
from torch.nn.functional import adaptive_avg_pool2d

from riemcl import Descriptor, Shrinkage
from riemcl_builtin._bounds import PositiveAmount, Width


class Covariance(Descriptor):
    """The covariance of a signal's channels over time, or of a set's pixels over its frames.

    `velocity` takes the differences between successive time points instead of the values.
    `thumbnail` first shrinks larger frames to at most that many pixels a side, in grey.
    """

    def __init__(
        self,
        *,
        velocity: bool = False,
        thumbnail: Width | None = None,
        ridge: PositiveAmount = 1e-3,
        ridge_absolute: PositiveAmount | None = None,
        shrinkage: Shrinkage = 0.0,
        center: bool = True,
    ) -> None:
        super().__init__(
            ridge=ridge, ridge_absolute=ridge_absolute, shrinkage=shrinkage, center=center
        )
        self.velocity, self.thumbnail = velocity, thumbnail

    def prepare(self, x: Tensor) -> Tensor:
        if self.thumbnail and x.ndim > 3:
            x = x.mean(-1) if x.ndim == 5 else x
            x = adaptive_avg_pool2d(
                x, (min(x.shape[2], self.thumbnail), min(x.shape[3], self.thumbnail))
            )
        return x.flatten(2).diff(dim=1) if self.velocity and x.shape[1] > 1 else x.flatten(2)
