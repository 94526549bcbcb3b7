import torch
from torch import Tensor, nn

from riemcl import Encoding, Head, Metric, PullbackMetric, spd


class SPDMLR(Head):
    """SPD multinomial logistic regression (Chen et al. 2024): one hyperplane per class under `metric`.

    Under a pullback metric it stores φ(P_k) and dφ_I(A_k), so its logits are one matrix product.
    Under any other it stores log P_k and A_k. `hyperplanes()` gives P_k and A_k.
    """

    def __init__(self, *, size: int, classes: int, metric: Metric | str = "lem") -> None:
        super().__init__()
        self.metric = Metric.of(metric)
        self.metric.require("mlr_logits", purpose="the spd_mlr head")
        self.metric.check_size(size)
        self.linear = isinstance(self.metric, PullbackMetric)
        identity = torch.eye(size, dtype=torch.float64)
        start = self._flat.phi(identity) if self.linear else 0 * identity
        self.points = nn.Parameter(start.repeat(classes, 1, 1))
        self.normals = nn.Parameter(torch.zeros_like(self.points))

    @property
    def _flat(self) -> PullbackMetric:
        assert isinstance(self.metric, PullbackMetric)
        return self.metric

    def forward(self, encoding: Encoding) -> Tensor:
        if self.linear:
            return self.logits(self.vectors(encoding))
        return self.metric.mlr_logits(
            encoding.spd, spd.expm(spd.sym(self.points)), spd.sym(self.normals)
        )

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

    @torch.no_grad()
    def hyperplanes(self) -> tuple[Tensor, Tensor]:
        """P and A, both (C, n, n), with which `metric.mlr_logits` gives this head's logits."""
        if not self.linear:
            return spd.expm(spd.sym(self.points)), spd.sym(self.normals)
        origin = self._flat.phi(spd.identity_like(self.points))
        normals = spd.differential(self._flat.phi_inverse, origin, self.normals)
        if self._flat.reaches(self.points):
            return self._flat.phi_inverse(self.points.clone()), normals
        return self._points_on_the_manifold(), normals

    def _points_on_the_manifold(self) -> Tensor:
        """Other points of the same hyperplanes, by Newton's method, where φ does not reach the stored ones."""
        P = spd.identity_like(self.points).expand_as(self.points).clone()
        for _ in range(200):
            with torch.enable_grad():
                logits = self.logits(self._flat.coordinates(P.requires_grad_())).diagonal()
                (gradient,) = torch.autograd.grad(logits.sum(), P)
            if logits.abs().max() < torch.finfo(P.dtype).eps ** 0.75:
                return P.detach()
            root = spd.powm(P.detach(), 0.5)
            direction = root @ spd.sym(gradient) @ root
            norms = torch.linalg.matrix_norm(direction, keepdim=True)
            lengths = (logits.detach()[:, None, None] / norms).clamp(-1, 1)
            P = root @ spd.expm(-lengths * direction / norms) @ root
        raise ValueError(
            "a hyperplane of this head lies outside the SPD manifold, so it has no point P"
        )
