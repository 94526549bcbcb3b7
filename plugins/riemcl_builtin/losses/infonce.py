from typing import Literal

import torch
from pydantic import PositiveFloat
from torch import Tensor
from torch.nn.functional import cross_entropy, normalize

from riemcl import Loss, LossBatch


class InfoNCE(Loss):
    """InfoNCE on the cosine of the features (SymCL, equation 7), with every sample as an anchor.

    `negatives` are the other samples' `anchors`, as in the paper, or their `views`.
    `center` subtracts the batch's mean feature before the cosine.
    """

    needs_two_views = True

    def __init__(
        self,
        *,
        temperature: PositiveFloat = 0.2,
        negatives: Literal["anchors", "views"] = "anchors",
        center: bool = False,
    ) -> None:
        super().__init__()
        self.temperature, self.negatives, self.center = temperature, negatives, center

    def forward(self, batch: LossBatch) -> Tensor:
        anchors, views = (view.features for view in batch.views)
        if self.center:
            anchors, views = anchors - anchors.mean(0), views - views.mean(0)
        anchors, views = normalize(anchors), normalize(views)
        if self.negatives == "views":
            cosines = anchors @ views.mT
        else:
            cosines = (anchors @ anchors.mT).diagonal_scatter((anchors * views).sum(-1))
        return cross_entropy(
            cosines / self.temperature, torch.arange(len(cosines), device=cosines.device)
        )
