"""ReEig of a low-rank batch through the Gram matrix of its rows, which needs no QR and often no eigenproblem.

With G = rows·rowsᵀ and a core M, the matrix's eigenvalues in the rows' span are its shift plus the d of MGz = dz.
"""

from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from riemcl.spd.dense import Gram, eigh_with_retry
from riemcl.spd.functions import identity_like
from riemcl.spd.parallel import map_batch


def _factorize(gram: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    factor, failed = torch.linalg.cholesky_ex(gram)
    half = torch.linalg.solve_triangular(factor, identity_like(gram), upper=False)
    return factor, half, half.mT @ half, failed


class _Inverse(torch.autograd.Function):
    """Gives an inverse that is already known its derivative."""

    @staticmethod
    def forward(ctx: Any, gram: Tensor, inverse: Tensor) -> Tensor:
        ctx.save_for_backward(inverse)
        return inverse.view_as(inverse)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None]:
        (inverse,) = ctx.saved_tensors
        return (inverse @ grad @ inverse).neg_(), None


class _Shortfall(torch.autograd.Function):
    """Σ (level − d)zzᵀ over the d below the level, where z = halfᵀv and zᵀGz = 1. Differentiable in G alone.

    The derivative vanishes between two eigenvalues above the level, so k low ones cost r²k, not r³.
    """

    @staticmethod
    def forward(ctx: Any, gram: Tensor, half: Tensor, values: Tensor, vectors: Tensor, level: Tensor) -> Tensor:
        count = int((values < level).sum(1).max())
        missing = (level - values[:, :count]).clamp_min(0)
        low = half.mT @ vectors[..., :count]
        ctx.save_for_backward(half, values, vectors, level, missing, low)
        return (low * missing[:, None]) @ low.mT

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        half, values, vectors, level, missing, low = ctx.saved_tensors
        every, lowest = values[..., None], values[:, None, : low.shape[-1]]
        slopes = torch.where(
            every < level[..., None], level[..., None] / 2, every * missing[:, None] / (every - lowest)
        )
        turned = vectors.mT @ (half @ (grad @ low + grad.mT @ low))
        weighted = torch.where(missing[:, None] > 0, -slopes * turned, 0)
        return half.mT @ (vectors @ weighted) @ low.mT, None, None, None, None


class RowSpan:
    """What ReEig needs to know of some rows (B, r, n). It serves any number of cores."""

    def __init__(self, rows: Tensor) -> None:
        self._gram = Gram.apply(rows)
        self._padding = self._gram.diagonal(dim1=-2, dim2=-1) == 0
        if self._padding.any():
            self._gram = self._gram + torch.diag_embed(self._padding.to(rows.dtype))
        self._factor, self._half, inverse, failed = map_batch(_factorize, self._gram)
        self._inverse = _Inverse.apply(self._gram, inverse)
        inflation = inverse.diagonal(dim1=-2, dim2=-1) * self._gram.diagonal(dim1=-2, dim2=-1)
        self._well_conditioned = not failed.any() and bool((inflation < torch.finfo(rows.dtype).eps ** -0.3).all())

    def _without_padding(self, core: Tensor, filler: Tensor | float) -> Tensor:
        if not self._padding.any():
            return core
        real = ~self._padding
        return core * (real[:, :, None] & real[:, None, :]) + torch.diag_embed(self._padding * filler)

    def clamped_core(self, core: Tensor | None, shift: Tensor, threshold: float) -> Tensor | None:
        """The core after ReEig, for the same rows and a shift raised to the threshold. None where digits would go."""
        if not self._well_conditioned:
            return None
        level = (threshold - shift)[:, None]
        core = identity_like(self._gram).expand_as(self._gram) if core is None else core
        lifted = torch.addcmul(core, level[..., None].clamp_min(0), self._inverse, value=-1)
        with torch.no_grad():
            above = lifted if (level >= 0).all() else torch.addcmul(core, level[..., None], self._inverse, value=-1)
            (failed,) = map_batch(lambda part: torch.linalg.cholesky_ex(part)[1:], self._without_padding(above, 1.0))
        if not failed.any():
            return lifted
        if core.requires_grad:
            return None
        low = slice(None) if failed.all() else failed != 0
        real_core = self._without_padding(core, level + threshold)[low]
        values, vectors = map_batch(lambda L, M: eigh_with_retry(L.mT @ M @ L), self._factor[low], real_core)
        # The low eigenvalues are cancelled, so their rounding error must be small beside the threshold.
        if values.max() > threshold * torch.finfo(values.dtype).eps ** -0.4:
            return None
        lifted[low] += _Shortfall.apply(self._gram[low], self._half[low], values, vectors, level[low])
        return lifted
