"""The logarithm by repeated squaring, since a small product costs a hundredth of a small eigh.

With Y = I − X/s, −log(I − Y) = Σₖ log(I + Y^(2ᵏ)) = ln 2 · Σₖ Y^(2ᵏ) + h(Y), where h is smooth
enough for a polynomial in the first three of those powers.
"""

import math
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor

from riemcl.spd.parallel import map_batch

# The minimax fit of h on [0, 1], for I, Y, Y² and Y⁴. Its error is 3.8e-4.
_CONSTANT = 0.0003767
_CORRECTIONS = (0.2906253, -0.0764933, 0.01651)
# The series may stop once the next power has no eigenvalue above exp(−_DECAY).
_DECAY = 16
_VANISHED = 1e-5
# Keeps vanishing powers out of the denormal range, where a product is a hundred times slower.
_TINY = 1e-12
_CACHED_NUMBERS = 60_000
# Up to here, calling an operation costs more than its work, and NumPy's calls cost a third.
# Its BLAS starts no threads at this size, which would spin beside torch's.
_FEW_NUMBERS = 4096


def _steps(scale: float, floor: float) -> int:
    return math.ceil(math.log2(_DECAY * scale / floor))


def _series(X: Tensor, floor: float, out: Tensor) -> None:
    scale = torch.linalg.matrix_norm(X).clamp_min(floor)
    power = X / -scale[:, None, None]
    power.diagonal(dim1=1, dim2=2).add_(1)
    torch.mul(power, -math.log(2) - _CORRECTIONS[0], out=out)
    out.diagonal(dim1=1, dim2=2).add_(scale.log()[:, None] - _CONSTANT)
    spare = torch.empty_like(power)
    for step in range(1, _steps(float(scale.max()), floor)):
        power, spare = torch.bmm(power, power, out=spare), power
        correction = _CORRECTIONS[step] if step < len(_CORRECTIONS) else 0.0
        out.sub_(power, alpha=math.log(2) + correction)
        if step < len(_CORRECTIONS):
            continue
        if X.is_cpu and step % 2 and float(power.diagonal(dim1=1, dim2=2).max()) < _VANISHED:
            break
        power.add_(_TINY)


def _series_of_few(X: np.ndarray, floor: float) -> np.ndarray:
    """The same series in as few calls as it takes: all powers first, then one sum."""
    identity = np.eye(X.shape[-1], dtype=X.dtype)
    scale = np.maximum(np.sqrt((X * X).sum((-2, -1), keepdims=True)), floor)
    powers = np.empty((_steps(float(scale.max()), floor), *X.shape), X.dtype)
    powers[0] = identity - X / scale
    for power, square in pairwise(powers):
        np.matmul(power, power, out=square)
        square += _TINY
    weights = np.full(len(powers), math.log(2), X.dtype)
    weights[: len(_CORRECTIONS)] += _CORRECTIONS
    series = np.einsum("k,k...->...", weights, powers)
    return (np.log(scale) - _CONSTANT) * identity - series


def log_by_squaring(X: Tensor, floor: float) -> Tensor:
    """log X, without gradients, with an error under 5e-4 in each eigenvalue, plus rounding.

    Rounding adds about the precision times ‖X‖/floor, as it does to a decomposition.

    Args:
        X: Symmetric (..., n, n).
        floor: A positive lower bound on the eigenvalues. The cost grows with log(‖X‖/floor).
    """
    if X.is_cpu and 0 < X.numel() <= _FEW_NUMBERS:
        return torch.from_numpy(_series_of_few(X.detach().numpy(), floor))

    def run(matrices: Tensor) -> tuple[Tensor]:
        logs = torch.empty_like(matrices)
        step = max(2, _CACHED_NUMBERS // X.shape[-1] ** 2) if X.is_cpu else len(matrices)
        for piece, out in zip(matrices.split(step), logs.split(step), strict=True):
            _series(piece, floor, out)
        return (logs,)

    return map_batch(run, X.reshape(-1, *X.shape[-2:]).contiguous())[0].reshape(X.shape)
