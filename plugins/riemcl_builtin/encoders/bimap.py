"""BiMap weights, which live on the Stiefel manifold."""

import warnings

import torch
from torch import Tensor

with warnings.catch_warnings():
    warnings.filterwarnings("ignore", message=".*torch.jit.script.*")
    import geoopt


class _Stiefel(geoopt.EuclideanStiefel):
    def retr(self, x: Tensor, u: Tensor) -> Tensor:
        """geoopt's QR retraction through a Cholesky factor: (x + u)ᵀ(x + u) = I + uᵀu is well-conditioned."""
        moved = x + u
        factor = torch.linalg.cholesky_ex(moved.mT @ moved).L
        return torch.linalg.solve_triangular(factor, moved.mT, upper=False).mT


def bimap_weight(rows: int, columns: int) -> geoopt.ManifoldParameter:
    """A uniformly random matrix with orthonormal columns."""
    Q, R = torch.linalg.qr(torch.randn(rows, columns, dtype=torch.float64))
    return geoopt.ManifoldParameter((Q * R.diagonal().sign()).contiguous(), manifold=_Stiefel())
