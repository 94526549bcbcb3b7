"""How far float32's gradient is from float64's, by the ratio of the top eigenvalue to the ridge."""

from copy import deepcopy

import torch
from steps import DIMS, frames

import riemcl
from riemcl import spd


def _gradient(
    encoder: riemcl.Encoder, batch: spd.Dense | spd.LowRank, dtype: torch.dtype
) -> torch.Tensor:
    encoder = deepcopy(encoder).to(dtype)
    features, weight = encoder(batch.to(dtype)).features, next(encoder.parameters())
    direction = torch.randn(features.shape, generator=torch.Generator().manual_seed(0))
    (gradient,) = torch.autograd.grad(features, weight, direction.to(dtype))
    return weight.manifold.egrad2rgrad(weight, gradient).double()


def main() -> None:
    torch.manual_seed(0)
    sets = spd.Sets.of(torch.from_numpy(frames(16, 40, DIMS[0])))
    top = float(torch.linalg.matrix_norm(sets.values, 2).max()) ** 2 / 39
    print("| top eigenvalue / ridge | low-rank input | dense input |\n|---|---|---|")
    for power in (2, 4, 6, 8, 10):
        ridge = top / 10**power
        batch = riemcl.create("descriptor", "covariance", ridge_absolute=ridge).pool(sets)
        encoder = riemcl.create("encoder", "spdnet", size=DIMS[0], dims=DIMS, threshold=ridge)
        exact = _gradient(encoder, batch, torch.float64)
        forms = (batch, spd.Dense(batch.dense(), batch.floor))
        errors = [
            (_gradient(encoder, form, torch.float32) - exact).norm() / exact.norm()
            for form in forms
        ]
        print(f"| 1e{power} | {errors[0]:.0e} | {errors[1]:.0e} |")


if __name__ == "__main__":
    main()
