from typing import Annotated

from pydantic import Field
from torch import Tensor

from riemcl_builtin.descriptors._signal import Axes, Ridge, SignalDescriptor, cosines, with_rows
from riemcl_builtin.descriptors._transforms import Transform


class TimeBasis(SignalDescriptor):
    """The second moment of the channels beside cosines of time, which holds each channel's waveform.

    The cosines are cos(πk(t + ½)/T) for k = 0 … `waves` − 1, so they stretch with the recording.

    Args:
        waves: The number of cosines. More of them keep finer detail.
        transform: What is made of each recording first.
        axes: More channels than this are reduced to their principal axes.
        ridge: A share of the mean eigenvalue, added to the diagonal.
    """

    def __init__(
        self,
        *,
        waves: Annotated[int, Field(ge=1, le=512)] = 12,
        transform: Transform = None,
        axes: Axes = 40,
        ridge: Ridge = 1e-2,
    ) -> None:
        super().__init__(axes=axes, ridge=ridge, transform=transform)
        self.waves = waves

    def rows(self, signals: Tensor) -> Tensor:
        return with_rows(signals, cosines(self.waves, signals))[:, None]
