import math

from torch import Tensor
from torch.nn.functional import pad

from riemcl import spd
from riemcl_builtin.descriptors._signal import Axes, Ridge, SignalDescriptor, cosines, with_rows
from riemcl_builtin.descriptors._transforms import Transform


class Gaussian(SignalDescriptor):
    """The second moment of (x, 1), which holds the channels' mean as well as their covariance.

    It is [[Σ + μμᵀ, μ], [μᵀ, 1]], the Gaussian embedding of Calvo and Oller (1990).

    Args:
        transform: What is made of each recording first.
        axes: More channels than this are reduced to their principal axes.
        block: More axes than this are split, in the order of their variance, into equal blocks. So the
            weak axes of many channels are kept, at a cost that grows only with their number.
        ridge: A share of the mean eigenvalue, added to the diagonal.
    """

    def __init__(
        self,
        *,
        transform: Transform = None,
        axes: Axes = 64,
        block: Axes | None = None,
        ridge: Ridge = 1e-3,
    ) -> None:
        super().__init__(axes=axes, ridge=ridge, transform=transform)
        self.most_unturned = block

    def fit(self, recordings: spd.Sets, labels: Tensor) -> None:
        super().fit(recordings, labels)
        self.blocks = math.ceil(len(self.mixing) / (self.most_unturned or self.axes))

    def rows(self, signals: Tensor) -> Tensor:
        if missing := -len(self.mixing) % self.blocks:
            signals = pad(signals, (0, 0, 0, missing))
        return with_rows(signals.unflatten(1, (self.blocks, -1)), cosines(1, signals))
