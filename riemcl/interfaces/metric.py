"""Metrics: the geometry that losses, heads, batch norm and baselines share."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from typing import Any, ClassVar

import torch
from torch import Tensor

from riemcl import spd
from riemcl.errors import UserError
from riemcl.plugins.kinds import plugin_kind
from riemcl.plugins.registry import create


@plugin_kind("metric", nests=True)
class Metric(ABC):
    """A distance between SPD matrices. Arguments are (..., n, n) tensors and broadcast.

    Only `squared_dist` is required. The inner product at the identity is
    α tr(VW) + β tr(V) tr(W), with `alpha` = 1 and `beta` = 0 unless a subclass sets them.
    """

    alpha: float = 1.0
    beta: float = 0.0
    divergence: bool = False

    @staticmethod
    def of(metric: Metric | str) -> Metric:
        """The metric itself, or the registered one of that name."""
        return create("metric", metric) if isinstance(metric, str) else metric

    @abstractmethod
    def squared_dist(self, X: Tensor, Y: Tensor) -> Tensor: ...

    def dist(self, X: Tensor, Y: Tensor) -> Tensor:
        squared = self.squared_dist(X, Y)
        same = squared <= 0  # the square root's gradient is infinite there
        return squared.masked_fill(same, 1).sqrt().masked_fill(same, 0)

    def mean(self, X: Tensor) -> Tensor:
        """The Fréchet mean (n, n) of (N, n, n)."""
        raise NotImplementedError(f"{type(self).__name__} has no mean")

    def log(self, P: Tensor, X: Tensor) -> Tensor:
        """The tangent vector at P that points to X."""
        raise NotImplementedError(f"{type(self).__name__} has no log")

    def exp(self, P: Tensor, V: Tensor) -> Tensor:
        """The point reached from P along the tangent vector V."""
        raise NotImplementedError(f"{type(self).__name__} has no exp")

    def geodesic(self, X: Tensor, Y: Tensor, t: float) -> Tensor:
        """The point a fraction t of the way from X to Y."""
        raise NotImplementedError(f"{type(self).__name__} has no geodesic")

    def mlr_logits(self, S: Tensor, P: Tensor, A: Tensor) -> Tensor:
        """SPD-MLR logits (B, C) of S (B, n, n), for hyperplanes through P with normals A, both (C, n, n)."""
        raise NotImplementedError(f"{type(self).__name__} has no mlr_logits")

    def batch_mean(self, X: Tensor) -> Tensor:
        """The mean that batch norm uses while training, where an estimate will do."""
        return self.mean(X)

    def recenter(self, X: Tensor, P: Tensor) -> Tensor:
        """X under the move that takes P (n, n) to the identity."""
        whitener = spd.powm(P, -0.5)
        return whitener @ X @ whitener

    def pairwise(self, X: Tensor | spd.Batch, Y: Tensor | spd.Batch) -> Tensor:
        """Squared distances (A, B) between A matrices and B matrices."""
        return self.squared_dist(spd.as_dense(X)[:, None], spd.as_dense(Y)[None])

    def paired(self, X: Tensor | spd.Batch, Y: Tensor | spd.Batch) -> Tensor:
        """`squared_dist` for batches."""
        return self.squared_dist(spd.as_dense(X), spd.as_dense(Y))

    def has(self, method: str) -> bool:
        """Whether this metric writes an optional method, such as "mean"."""
        return getattr(type(self), method) is not getattr(Metric, method)

    def require(self, *methods: str, purpose: str) -> None:
        """Refuses this metric for a purpose that needs a method it lacks."""
        for method in methods:
            if not self.has(method):
                raise UserError(
                    f"the metric {type(self).__name__} has no `{method}`, which {purpose} needs"
                )

    def check_size(self, size: int) -> None:
        """Refuses α and β that give no inner product on matrices of this size."""
        if self.alpha + size * self.beta <= 0:
            raise UserError(
                f"beta must be above -alpha/n = {-self.alpha / size:.4g} for {size}×{size} matrices "
                f"(alpha + n·beta > 0), but is {self.beta:g}"
            )

    def isometric(self, V: Tensor, *, inverse: bool = False) -> Tensor:
        """V stretched so that its Frobenius products are the (α, β) inner product."""
        if (self.alpha, self.beta) == (1, 0):
            return V
        size, power = V.shape[-1], -1 if inverse else 1
        self.check_size(size)
        traceless, along_identity = math.sqrt(self.alpha), math.sqrt(self.alpha + size * self.beta)
        extra = (along_identity**power - traceless**power) / size
        return spd.add_identity(traceless**power * V, extra * spd.trace(V))


class _HyperplaneOffsets(torch.autograd.Function):
    """⟨x − p_k, a_k⟩ for all x and k, with half of autograd's passes over the parameters."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, points: Tensor, normals: Tensor) -> Tensor:
        ctx.save_for_backward(x, points, normals)
        return torch.addmm((points[:, None] @ normals[..., None]).flatten(), x, normals.mT, beta=-1)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        x, points, normals = ctx.saved_tensors
        total = -grad.sum(0)[:, None]
        grad_x = grad @ normals if ctx.needs_input_grad[0] else None
        return grad_x, total * normals, (grad.mT @ x).addcmul_(total, points)


class PullbackMetric(Metric):
    """A flat metric pulled back by a map φ from SPD matrices to (..., n, n) matrices.

    Write `phi` and `phi_inverse`; all else follows, with differentials from autograd.
    Set `onto` if φ reaches its whole flat space, and `low_rank` if `phi` also takes a `spd.Batch`.
    """

    onto: ClassVar[bool] = False
    low_rank: ClassVar[bool] = False

    @abstractmethod
    def phi(self, X: Tensor) -> Tensor: ...

    @abstractmethod
    def phi_inverse(self, Z: Tensor) -> Tensor: ...

    def coordinates(self, X: Tensor | spd.Batch) -> Tensor:
        """Vectors (..., n²) whose Euclidean distances are this metric's."""
        return self.isometric(self.phi(X if self.low_rank else spd.as_dense(X))).flatten(-2)  # type: ignore[arg-type]

    def squared_dist(self, X: Tensor, Y: Tensor) -> Tensor:
        return self.paired(X, Y)

    def paired(self, X: Tensor | spd.Batch, Y: Tensor | spd.Batch) -> Tensor:
        return (self.coordinates(X) - self.coordinates(Y)).square().sum(-1)

    def pairwise(self, X: Tensor | spd.Batch, Y: Tensor | spd.Batch) -> Tensor:
        first = self.coordinates(X)
        return spd.squared_distances(first, first if Y is X else self.coordinates(Y))

    def mean(self, X: Tensor) -> Tensor:
        return self.point_at(self.phi(X).mean(0))

    def log(self, P: Tensor, X: Tensor) -> Tensor:
        base = self.phi(P)
        return spd.differential(self.phi_inverse, base, self.phi(X) - base)

    def exp(self, P: Tensor, V: Tensor) -> Tensor:
        return self.point_at(self.phi(P) + spd.differential(self.phi, P, V))

    def geodesic(self, X: Tensor, Y: Tensor, t: float) -> Tensor:
        return self.point_at((1 - t) * self.phi(X) + t * self.phi(Y))

    def recenter(self, X: Tensor, P: Tensor) -> Tensor:
        if not self.onto:
            return super().recenter(X, P)  # a flat translation could leave the manifold
        return self.phi_inverse(self.phi(X) - self.phi(P) + self.phi(spd.identity_like(P)))

    def mlr_logits(self, S: Tensor, P: Tensor, A: Tensor) -> Tensor:
        normals = spd.differential(self.phi, spd.identity_like(A), A)
        return self.flat_logits(self.coordinates(S), self.phi(P), normals)

    def flat_logits(self, coordinates: Tensor, points: Tensor, normals: Tensor) -> Tensor:
        """Theorem 3.8 of SPD-MLR, ⟨φ(S) − φ(P_k), dφ_I(A_k)⟩, from φ(P_k) and dφ_I(A_k)."""
        points, normals = self.isometric(points).flatten(-2), self.isometric(normals).flatten(-2)
        return _HyperplaneOffsets.apply(coordinates, points, normals)

    def reaches(self, Z: Tensor) -> bool:
        """Whether every Z is φ of some SPD matrix."""
        if self.onto:
            return True
        with torch.no_grad():
            X = self.phi_inverse(Z)
            if not X.isfinite().all():
                return False
            error = torch.linalg.matrix_norm(self.phi(X) - Z)
            return bool(
                (error <= torch.finfo(Z.dtype).eps ** 0.25 * torch.linalg.matrix_norm(Z)).all()
            )

    def point_at(self, Z: Tensor) -> Tensor:
        """`phi_inverse`, refused where Z lies outside φ's image."""
        if not self.reaches(Z):
            raise UserError(
                f"this step leaves the SPD manifold: the map of {type(self).__name__} is not onto"
            )
        return self.phi_inverse(Z)
