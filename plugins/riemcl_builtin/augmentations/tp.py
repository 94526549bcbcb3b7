from typing import Literal

import torch
from pydantic import NonNegativeFloat
from torch import Tensor

from riemcl import Augmentation, spd
from riemcl_builtin.augmentations.noise import normal


class TangentPerturbation(Augmentation):
    """SymCL's TP: exp(log X + ΔS), for symmetric Gaussian ΔS whose eigenvalues have a spread of `sigma`.

    `support: full` draws ΔS over the whole matrix. `support: signal` draws it inside the span of the
    sample's frames, which is another distribution and keeps the sample low-rank.
    """

    stage = "spd"
    low_rank = True

    def __init__(
        self, *, sigma: NonNegativeFloat = 0.1, support: Literal["signal", "full"] = "signal"
    ) -> None:
        self.sigma, self.support = sigma, support

    def _perturbed(
        self, logs: Tensor, live: Tensor, generator: torch.Generator
    ) -> tuple[Tensor, Tensor]:
        """The decomposition of diag(logs) + ΔS, where ΔS acts on the live directions only."""
        noise = normal(logs, generator, *logs.shape, logs.shape[1])
        # Divided by √rank, or its strength would grow with the set.
        weights = (
            live
            * (self.sigma / (2 * live.sum(1, keepdim=True).clamp_min(1).to(logs)).sqrt()).sqrt()
        )
        noise = (noise + noise.mT) * weights[:, :, None] * weights[:, None, :]
        return spd.eigh(noise + torch.diag_embed(logs))

    def __call__(self, x: Tensor | spd.Batch, *, generator: torch.Generator) -> Tensor | spd.Batch:
        batch = spd.as_batch(x)
        if isinstance(batch, spd.LowRank) and self.support == "signal":
            return self._low_rank(batch, generator)
        view = (
            self._signal(batch, generator)
            if self.support == "signal"
            else self._full(batch, generator)
        )
        return view if isinstance(x, spd.Batch) else view.dense()

    def _full(self, batch: spd.Batch, generator: torch.Generator) -> spd.Batch:
        logs = spd.logm(batch)
        noise = normal(logs, generator)
        values, vectors = spd.eigh(
            logs.add(noise + noise.mT, alpha=self.sigma / (2 * batch.size) ** 0.5)
        )
        return spd.Dense(spd.compose(values.exp(), vectors), values[:, 0].exp())

    def _signal(self, batch: spd.Batch, generator: torch.Generator) -> spd.Batch:
        assert isinstance(batch, spd.Dense)
        values, axes = batch.spectrum()
        live = _above_rounding(values - batch.floor[:, None].clamp_min(0), values)
        logs, vectors = self._perturbed(values.log(), live, generator)
        return spd.Dense(spd.compose(logs.exp(), axes @ vectors), logs[:, 0].exp())

    def _low_rank(self, batch: spd.LowRank, generator: torch.Generator) -> spd.Batch:
        excess, axes = batch.spectrum()[0], batch.in_eigenbasis().rows
        shift = batch.shift[:, None]
        live = _above_rounding(excess.abs(), excess + shift)
        logs, vectors = self._perturbed((excess / shift).log1p(), live, generator)
        core = spd.compose(shift * logs.expm1(), vectors)
        return spd.LowRank(axes, core, batch.shift, batch.shift * logs[:, 0].clamp_max(0).exp())


def _above_rounding(excess: Tensor, values: Tensor) -> Tensor:
    return excess > 100 * torch.finfo(values.dtype).eps * values.amax(1, keepdim=True)
