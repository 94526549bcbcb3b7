from torch import Tensor

import riemcl


class SquareRoot(riemcl.PullbackMetric):
    """The Frobenius distance between matrix square roots."""

    def phi(self, X: Tensor) -> Tensor:
        return riemcl.spd.powm(X, 0.5)

    def phi_inverse(self, Z: Tensor) -> Tensor:
        return Z @ Z
