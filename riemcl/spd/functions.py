"""Matrix functions with finite, correct gradients at repeated eigenvalues.

Each takes symmetric (..., n, n) tensors, or a `Batch`, and returns a dense tensor.
"""

import math
from collections.abc import Callable
from functools import cache

import torch
from torch import Tensor

from riemcl.spd.batch import Batch, as_dense
from riemcl.spd.dense import Spectral, eigh
from riemcl.spd.scalars import Clamp, Exp, Log, Power, ScalarFunction


def _apply(X: Tensor | Batch, f: ScalarFunction) -> Tensor:
    return X.map(f).dense() if isinstance(X, Batch) else Spectral.apply(X, *eigh(X), f)


def logm(X: Tensor | Batch) -> Tensor:
    return _apply(X, Log())


def expm(X: Tensor | Batch) -> Tensor:
    return _apply(X, Exp())


def powm(X: Tensor | Batch, exponent: float) -> Tensor:
    return as_dense(X) if exponent == 1 else _apply(X, Power(exponent))


def reeig(X: Tensor | Batch, threshold: float) -> Tensor:
    """X with its eigenvalues raised to the threshold."""
    return _apply(X, Clamp(threshold))


@cache
@torch.inference_mode(False)  # what is cached in inference mode could not serve training later
def _triangle(size: int, device: torch.device) -> tuple[Tensor, Tensor]:
    row, column = torch.triu_indices(size, size, device=device)
    weights = torch.full(row.shape, math.sqrt(2), dtype=torch.float64, device=device)
    return row * size + column, weights.masked_fill(row == column, 1)


def vectorize(X: Tensor) -> Tensor:
    """The upper triangle (..., n(n+1)/2), weighted so that dot products are those of the matrices."""
    index, weights = _triangle(X.shape[-1], X.device)
    return X.flatten(-2).index_select(-1, index) * weights.to(X.dtype)


def identity_like(X: Tensor) -> Tensor:
    """One n×n identity matrix."""
    return torch.eye(X.shape[-1], dtype=X.dtype, device=X.device)


def differential(function: Callable[[Tensor], Tensor], X: Tensor, V: Tensor) -> Tensor:
    """The derivative of a matrix function at X in the direction V, by autograd."""
    keep_graph = torch.is_grad_enabled() and (X.requires_grad or V.requires_grad)
    X, V = torch.broadcast_tensors(X, V)
    with torch.inference_mode(False):  # autograd takes copies of inference tensors only
        return torch.autograd.functional.jvp(
            function, X.clone(), V.clone(), create_graph=keep_graph
        )[1]


def squared_distances(first: Tensor, second: Tensor) -> Tensor:
    """Squared Euclidean distances (A, B) between vectors (A, d) and (B, d), as one matrix product."""
    origin = first.detach().mean(0)  # far from the origin, the expansion below would cancel
    first, second = first - origin, second - origin
    norms = first.square().sum(-1)[:, None] + second.square().sum(-1)
    return torch.addmm(norms, first, second.mT, alpha=-2).clamp_min(0)
