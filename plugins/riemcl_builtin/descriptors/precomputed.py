import torch
from pydantic import NonNegativeFloat
from torch import Tensor

from riemcl import Descriptor, spd


class Precomputed(Descriptor):
    """Matrices that the user made, plus the ridge. Eigenvalues that rounding made negative are lifted."""

    layouts = ("spd",)

    def __init__(self, *, ridge: NonNegativeFloat = 1e-6, ridge_absolute: NonNegativeFloat | None = None) -> None:
        super().__init__(ridge=ridge, ridge_absolute=ridge_absolute)

    def prepare(self, x: Tensor) -> Tensor:
        return spd.sym(x)

    def recenter(self, samples: Tensor, whiteners: Tensor) -> Tensor:
        return whiteners @ samples @ whiteners

    def pool(self, samples: spd.Sets) -> spd.Dense:
        X = samples.values
        mean_eigenvalue = spd.trace(X) / X.shape[-1]
        ridge = self.ridge_for(mean_eigenvalue)
        lift = torch.zeros_like(ridge)
        singular = torch.linalg.cholesky_ex(X).info != 0
        if singular.any():
            values = spd.eigh(X[singular])[0]
            lift[singular] = values[:, -1] * X.shape[-1] * torch.finfo(X.dtype).eps - values[:, 0]
        return spd.Dense(spd.add_identity(X, ridge + lift), ridge)
