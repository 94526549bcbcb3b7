import math

import torch
from torch import Tensor
from torch.nn.functional import normalize

import riemcl


class AlignUniform(riemcl.Loss):
    """Pulls a sample's two views together on the unit sphere, and spreads the samples over it.

    mean ‖a_i − v_i‖² + log mean exp(−t‖a_i − a_j‖²) over i ≠ j, for anchors a and views v.
    """

    needs_two_views = True

    def __init__(self, t: float = 2.0) -> None:
        super().__init__()
        self.t = t

    def forward(self, batch: riemcl.LossBatch) -> Tensor:
        anchors, views = (normalize(view.features) for view in batch.views)
        alignment = (anchors - views).square().sum(1).mean()
        if len(anchors) == 1:
            return alignment
        others = ~torch.eye(len(anchors), dtype=torch.bool, device=anchors.device)
        between = riemcl.spd.squared_distances(anchors, anchors)[others]
        return alignment + (-self.t * between).logsumexp(0) - math.log(len(between))
