"""The nearest-neighbour rule, with which SPDML, SymNet and MRMML end."""

import numpy as np
import torch
from torch import Tensor

_SHARPNESS = 10.0


def nearest_logits(distances: Tensor, codes: np.ndarray, classes: int) -> np.ndarray:
    """(Q, classes) from squared distances (Q, N): highest for the nearest sample's class.

    Each class's distance is taken relative to the row's mean, so the logits have no unit.
    """
    index = torch.as_tensor(codes, device=distances.device).expand_as(distances)
    nearest = distances.new_full((len(distances), classes), torch.inf)
    nearest = nearest.scatter_reduce(1, index, distances, "amin")
    unit = distances.mean(1, keepdim=True).clamp_min(torch.finfo(distances.dtype).tiny)
    return (-_SHARPNESS * nearest / unit).cpu().numpy()


def neighbour_score(distances: Tensor, fitted: np.ndarray, checked: np.ndarray) -> float:
    """How well squared distances (Q, N) put each checked label's own class nearest: Q at best.

    Each sample counts by its margin, softly. A count of hits would tie too often on so few samples.
    """
    own = torch.as_tensor(checked[:, None] == fitted, device=distances.device)
    friend = distances.masked_fill(~own, torch.inf).amin(1)
    stranger = distances.masked_fill(own, torch.inf).amin(1)
    spread = distances.std(1, correction=0)
    return float(((stranger - friend) / spread).nan_to_num(0).mul(_SHARPNESS).sigmoid().sum())
