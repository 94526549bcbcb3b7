import torch
from torch import Tensor

from riemcl import Encoding, Head, Metric, nn


class SPDMLR(nn.SPDMLR, Head):
    """SPD multinomial logistic regression (Chen et al. 2024): one hyperplane per class under `metric`.

    Under a pullback metric it stores φ(P_k) and dφ_I(A_k), so its logits are one matrix product.
    Under any other it stores log P_k and A_k. `hyperplanes()` gives P_k and A_k.
    """

    log_limit = torch.inf

    def __init__(self, *, size: int, classes: int, metric: Metric | str = "lem") -> None:
        super().__init__(size, classes, metric, dtype=torch.float64)

    @property
    def step_factors(self) -> dict[str, float]:
        """Adam moves each of a point's n² entries by its rate, and they all add up in one bias."""
        return {"points": 1 / self.points.shape[-1]} if self.linear else {}

    def forward(self, encoding: Encoding) -> Tensor:  # type: ignore[override]
        if self.linear:
            return self.logits(self.vectors(encoding))
        return self.metric.mlr_logits(encoding.spd, *self._curved_hyperplanes(self.points.dtype))

    def vectors(self, encoding: Encoding) -> Tensor:
        return self._flat.coordinates(encoding.batch)

    def logits(self, vectors: Tensor) -> Tensor:
        return self._flat.flat_logits(vectors, self.points, self.normals)

    def assign(self, weight: Tensor, bias: Tensor, center: Tensor) -> None:
        # Each hyperplane's point is the one nearest to the data's centre.
        squared_norms = weight.square().sum(1).clamp_min(torch.finfo(weight.dtype).tiny)
        points = center - (bias / squared_norms)[:, None] * weight
        state = {"points": points, "normals": weight}
        self.load_state_dict(
            {
                k: self.metric.isometric(v.reshape(self.points.shape), inverse=True)
                for k, v in state.items()
            }
        )
