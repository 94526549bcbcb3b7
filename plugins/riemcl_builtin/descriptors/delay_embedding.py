from torch import Tensor

from riemcl import Descriptor, Shrinkage
from riemcl_builtin._bounds import PositiveAmount, Steps, Width


class DelayEmbedding(Descriptor):
    """The covariance of windows of `window` values, `delay` apart, taken every `hop` time points.

    Each channel adds `window` rows. A complex signal, as from radar, gives the covariance's real part.
    """

    layouts = ("channels_time", "time_channels")

    def __init__(
        self,
        *,
        window: Width = 4,
        delay: Steps = 1,
        hop: Steps = 1,
        ridge: PositiveAmount = 1e-3,
        ridge_absolute: PositiveAmount | None = None,
        shrinkage: Shrinkage = 0.0,
        center: bool = True,
    ) -> None:
        super().__init__(
            ridge=ridge, ridge_absolute=ridge_absolute, shrinkage=shrinkage, center=center
        )
        self.window, self.delay, self.hop = window, delay, hop

    def prepare(self, x: Tensor) -> Tensor:
        span = (self.window - 1) * self.delay + 1
        if x.shape[1] < span + self.hop:
            raise ValueError(
                f"two windows need {span + self.hop} time points, but there are {x.shape[1]}"
            )
        return x.unfold(1, span, self.hop)[..., :: self.delay].flatten(2)
