from torch import Tensor

from riemcl import PullbackMetric, spd
from riemcl_builtin.metrics.parameters import Alpha, Theta


class PowerEuclidean(PullbackMetric):
    """The (θ, α, β) power-Euclidean metric: φ(S) = S^θ/θ. Needs θ ≠ 0, α > 0 and α + nβ > 0."""

    low_rank = True

    def __init__(self, *, theta: Theta = 0.5, alpha: Alpha = 1.0, beta: float = 0.0, size: int = 1) -> None:
        self.theta, self.alpha, self.beta = theta, alpha, beta
        self.check_size(size)

    def phi(self, X: Tensor) -> Tensor:
        return spd.powm(X, self.theta) / self.theta

    def phi_inverse(self, Z: Tensor) -> Tensor:
        return spd.powm(self.theta * Z, 1 / self.theta)

    def reaches(self, Z: Tensor) -> bool:
        return bool((spd.eigh(self.theta * Z)[0] > 0).all())

    def mean(self, X: Tensor) -> Tensor:
        # As a Gram matrix, the mean power keeps small eigenvalues that a sum would round away.
        roots = spd.powm(X, self.theta / 2).transpose(0, 1).flatten(1) / len(X) ** 0.5
        return spd.gram_function(roots, spd.Power(1 / self.theta))
