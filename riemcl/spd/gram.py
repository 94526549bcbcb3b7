"""The inverse Gram matrix of a low-rank batch's rows."""

from typing import Any

import torch
from torch import Tensor

from riemcl.spd.dense import Gram
from riemcl.spd.functions import identity_like
from riemcl.spd.parallel import map_batch


def _invert(gram: Tensor) -> tuple[Tensor]:
    factor, failed = torch.linalg.cholesky_ex(gram)
    half = torch.linalg.solve_triangular(factor, identity_like(gram), upper=False)
    inverse = half.mT @ half
    inverse[failed != 0] = torch.inf
    return (inverse,)


class _Inverse(torch.autograd.Function):
    """The inverse of positive definite matrices, and inf for others."""

    @staticmethod
    def forward(ctx: Any, gram: Tensor) -> Tensor:
        ctx.save_for_backward(inverse := map_batch(_invert, gram)[0])
        return inverse

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> Tensor:
        (inverse,) = ctx.saved_tensors
        return -inverse @ grad @ inverse


def inverse_gram(rows: Tensor) -> tuple[Tensor | None, Tensor]:
    """The inverse of the Gram matrix, or None where it would lose digits, and which rows are padding."""
    gram = Gram.apply(rows)
    padding = gram.diagonal(dim1=-2, dim2=-1) == 0
    gram = gram + torch.diag_embed(padding.to(gram.dtype))
    inverse = _Inverse.apply(gram)
    inflation = inverse.diagonal(dim1=-2, dim2=-1) * gram.diagonal(dim1=-2, dim2=-1)
    return inverse if bool((inflation < torch.finfo(gram.dtype).eps ** -0.3).all()) else None, padding
