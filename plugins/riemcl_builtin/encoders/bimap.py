"""BiMap weights, which live on the Stiefel manifold."""

import warnings

import torch
from torch import Tensor

from riemcl import nn, warn

with warnings.catch_warnings():
    warnings.filterwarnings("ignore", message=".*torch.jit.script.*")
    import geoopt


class _Stiefel(geoopt.EuclideanStiefel):
    # torch's count of writes to the weight, as it stands once geoopt has stored its last step.
    version_after_step: int | None = None

    def retr(self, x: Tensor, u: Tensor) -> Tensor:
        """geoopt's QR retraction through a Cholesky factor: (x + u)ᵀ(x + u) = I + uᵀu is well-conditioned."""
        self.version_after_step = x._version + 1
        moved = x + u
        factor = torch.linalg.cholesky_ex(moved.mT @ moved).L
        return torch.linalg.solve_triangular(factor, moved.mT, upper=False).mT


def bimap_weight(rows: int, columns: int) -> geoopt.ManifoldParameter:
    """A uniformly random matrix with orthonormal columns."""
    start = nn.BiMap(rows, columns, dtype=torch.float64).start
    return geoopt.ManifoldParameter(start, manifold=_Stiefel())


def keep_orthonormal(weight: geoopt.ManifoldParameter) -> None:
    """Moves a weight that has left the manifold to the nearest point on it, with a warning."""
    if not weight.is_inference() and weight._version == weight.manifold.version_after_step:
        return
    W = weight.detach()
    drift = (W.sum(1) @ W - 1).abs().max()  # WᵀW·1 − 1, far cheaper than WᵀW
    if drift > 1e-4:
        warn(
            "a BiMap's weight left the Stiefel manifold, and was put back. Train this encoder with "
            "geoopt.optim.RiemannianAdam, or use riemcl.nn.BiMap, which suits any optimiser."
        )
        left, _, right = torch.linalg.svd(W, full_matrices=False)
        W.copy_(left @ right)
