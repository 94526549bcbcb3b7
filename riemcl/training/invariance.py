"""Makes a linear head ignore the directions in which the views of one sample differ."""

from collections.abc import Callable

from torch import Tensor

from riemcl.spd import principal_axes


def view_whitening(views: Tensor, strength: float) -> Callable[[Tensor], Tensor]:
    """Multiplies rows by (I + strength · S/s)^(−1/2), for the scatter S of `views` (copies, N, d) about
    their samples' means, whose mean eigenvalue is s. An L2 penalty after it weighs the logits' variance over views.
    """
    residuals = (views - views.mean(0)).flatten(0, 1)
    axes = principal_axes(residuals)
    scatter = (residuals @ axes).square().sum(0)
    # Entries that never vary, such as a triangular factor's zeros, would only dilute the mean.
    mean_eigenvalue = scatter.sum() / residuals.any(0).sum()
    change = (1 + strength * scatter / mean_eigenvalue).rsqrt() - 1
    return lambda rows: rows + (rows @ axes * change) @ axes.mT
