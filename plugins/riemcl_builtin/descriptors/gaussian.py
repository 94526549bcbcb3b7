from torch import Tensor

from riemcl_builtin.descriptors._signal import Axes, Ridge, SignalDescriptor, cosines, with_rows


class Gaussian(SignalDescriptor):
    """The second moment of (x, 1), which holds the channels' mean as well as their covariance.

    It is [[Σ + μμᵀ, μ], [μᵀ, 1]], the Gaussian embedding of Calvo and Oller (1990).

    Args:
        axes: More channels than this are reduced to their principal axes.
        ridge: A share of the mean eigenvalue, added to the diagonal.
    """

    def __init__(self, *, axes: Axes = 64, ridge: Ridge = 1e-3) -> None:
        super().__init__(axes=axes, ridge=ridge)

    def rows(self, signals: Tensor) -> Tensor:
        return with_rows(signals, cosines(1, signals))[:, None]
