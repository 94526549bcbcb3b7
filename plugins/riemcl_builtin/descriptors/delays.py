from typing import Annotated

from pydantic import Field
from torch import Tensor
from torch.nn.functional import pad

from riemcl_builtin.descriptors._signal import Axes, Ridge, SignalDescriptor
from riemcl_builtin.descriptors._transforms import Transform


class Delays(SignalDescriptor):
    """The covariance of the channels at several lags, which holds their spectra and cross-spectra.

    A recording shorter than twice the span of the lags is continued with its first and last value.

    Args:
        lags: The number of copies of each channel.
        spacing: The time points between two copies. Wider spacing resolves slower rhythms.
        transform: What is made of each recording first.
        axes: More channels than this are reduced to their principal axes.
        ridge: A share of the mean eigenvalue, added to the diagonal.
    """

    def __init__(
        self,
        *,
        lags: Annotated[int, Field(ge=2, le=64)] = 4,
        spacing: Annotated[int, Field(ge=1, le=10_000)] = 1,
        transform: Transform = None,
        axes: Axes = 16,
        ridge: Ridge = 1e-2,
    ) -> None:
        super().__init__(axes=axes, ridge=ridge, transform=transform)
        self.lags, self.spacing = lags, spacing

    def rows(self, signals: Tensor) -> Tensor:
        span = (self.lags - 1) * self.spacing
        signals = signals - signals.mean(-1, keepdim=True)
        missing = 2 * span - signals.shape[-1]
        if missing > 0:
            signals = pad(signals, (missing // 2, missing - missing // 2), mode="replicate")
        copies = signals.unfold(-1, signals.shape[-1] - span, self.spacing)
        return copies.flatten(1, 2)[:, None]
