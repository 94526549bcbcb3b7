"""From a signal to a sequence of SPD matrices."""

from typing import Annotated

import torch
from pydantic import Field
from torch import Tensor, nn

from riemcl import UserError

Windows = Annotated[int, Field(ge=2, le=1000)]
MeanWeight = Annotated[float, Field(ge=0, le=100)]
Ridge = Annotated[float, Field(ge=1e-6, le=100)]


def window_gaussians(x: Tensor, windows: int, mean_weight: float, covariance: nn.Module) -> Tensor:
    """Signals (B, T, C) to [[S + mmᵀ, m], [mᵀ, 1]] of each window, with m its weighted mean."""
    length = x.shape[1]
    if length < 2 * windows:
        raise UserError(
            f"{windows} windows need 2 time points each, but a recording or its view has {length}"
        )
    # Windows overlap by a point where that is needed to cover the recording.
    width = -(-length // windows)
    starts = [k * (length - width) // (windows - 1) for k in range(windows)]
    cut = torch.stack([x[:, start : start + width].mT for start in starts])
    mean = nn.functional.pad(mean_weight * cut.mean(-1), (0, 1), value=1.0)
    scatter = nn.functional.pad(covariance(cut), (0, 1, 0, 1))
    return scatter + mean[..., :, None] * mean[..., None, :]
