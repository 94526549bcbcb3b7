"""Scaling, the descriptor and recentring: all that a model fits before its network."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import numpy as np
import torch
from torch import Tensor

from riemcl import spd
from riemcl.data.samples import Samples
from riemcl.errors import UserError, did_you_mean, listing, warn
from riemcl.interfaces.descriptor import Descriptor
from riemcl.spd.karcher import square_root_factor

_SCALE_SAMPLES = 64
_CHUNK_NUMBERS = 8_000_000
# A change of unit is a factor of 1000 or more; sessions of one experiment differ by far less.
_SUSPECT_RATIO = 100


def chunks(samples: Samples, size: int = 1, most: int = 128) -> Iterator[np.ndarray]:
    """Indices in order, few enough at a time that their recordings and matrices stay small."""
    numbers = max(int(samples.lengths.max()) * int(np.prod(samples.shape)), size**2)
    step = int(np.clip(_CHUNK_NUMBERS // numbers, 1, most))
    return (
        np.arange(start, min(start + step, len(samples))) for start in range(0, len(samples), step)
    )


def _as_real(z: Tensor, descriptor: Descriptor) -> Tensor:
    """Real vectors that pool to the real part of z's covariance: Re zzᴴ sums the outer products of z's two parts."""
    if not z.is_complex():
        return z
    if descriptor.center:  # each part has a mean of its own, and pooling removes one only
        z = z - z.mean(tuple(range(1, z.ndim - 1)), keepdim=True)
    count, lost = z[0, ..., 0].numel(), int(descriptor.center and descriptor.unbiased)
    return (
        torch.stack([z.real, z.imag], 2).flatten(2, -2)
        * ((2 * count - lost) / max(count - lost, 1)) ** 0.5
    )


@dataclass(frozen=True)
class Preprocessing:
    descriptor: Descriptor
    scale: float = 1.0
    magnitude: float = 1.0  # of the data that it was fitted on
    shortest: int = 1  # of that data's recordings
    recenter: bool = False
    domains: list[str] = field(default_factory=list)
    whiteners: Tensor | None = None  # (domains, n, n)

    @staticmethod
    def fit(
        descriptor: Descriptor, samples: Samples, *, scale: bool, recenter: bool
    ) -> Preprocessing:
        magnitude = float(np.median(samples.magnitudes))
        fitted = Preprocessing(
            descriptor, 1 / magnitude if scale else 1.0, magnitude, int(samples.lengths.min())
        )
        if scale and samples.layout in ("channels_time", "time_channels"):
            # Filters may keep a tiny share of the power, and ReEig's threshold must suit what they keep.
            some = np.unique(np.linspace(0, len(samples) - 1, _SCALE_SAMPLES).astype(int))
            power = torch.cat(
                [batch.trace() / batch.size for batch in fitted._matrices(samples[some])]
            )
            fitted = replace(fitted, scale=fitted.scale / float(power.median().sqrt()))
        return replace(fitted, recenter=recenter).with_domains_of(samples)

    def raw(self, samples: Samples, index: np.ndarray) -> spd.Sets:
        sets = spd.Sets.of([torch.from_numpy(samples.recording(one)) for one in index])
        sets.values.mul_(self.scale)
        return sets

    def prepare(self, raw: spd.Sets, domains: Tensor | None = None) -> spd.Sets:
        sets = raw.map_dense(lambda x: _as_real(self.descriptor.prepare(x), self.descriptor))
        values = sets.values
        if self.whiteners is not None and domains is not None:
            values = self.descriptor.recenter(values, self.whiteners[domains].to(values))
        return spd.Sets(values, sets.lengths)

    def _matrices(self, samples: Samples) -> Iterator[spd.Batch]:
        return (
            spd.as_batch(self.descriptor.pool(self.prepare(self.raw(samples, i))))
            for i in chunks(samples)
        )

    def with_domains_of(self, samples: Samples) -> Preprocessing:
        """A copy that knows these samples' domains, with their means fitted anew."""
        names = np.unique(samples.domains).tolist()
        domains = [*self.domains, *(name for name in names if name not in self.domains)]
        if not self.recenter:
            return replace(self, domains=domains)
        whiteners = dict(
            zip(self.domains, [] if self.whiteners is None else self.whiteners, strict=True)
        )
        for name in names:
            own = samples[samples.domains == name]
            if len(own) < 2:
                raise UserError(
                    f"domain '{name}' has one sample, but recentring needs several to find its mean"
                )
            roots = torch.cat([square_root_factor(batch.dense()) for batch in self._matrices(own)])
            whiteners[name] = spd.gram_function(
                spd.karcher_root(roots, tolerance=1e-4), spd.Power(-0.5)
            )
        return replace(
            self, domains=domains, whiteners=torch.stack([whiteners[name] for name in domains])
        )

    def domain_numbers(self, names: np.ndarray, *, must_be_known: bool) -> Tensor:
        """Each domain's number. Unknown ones get −1, unless they are refused."""
        number = {name: position for position, name in enumerate(self.domains)}
        unknown = [name for name in np.unique(names) if name not in number]
        if unknown and must_be_known:
            problem = (
                f"does not know the domain '{unknown[0]}'"
                if unknown[0]
                else "needs to be told the domain"
            )
            raise UserError(
                f"this model normalises each domain on its own, and {problem}. Adapt it to a new one first "
                f"(`riemcl adapt`, or `model.adapt`), or name a known one (--domain, or domain=). "
                f"{did_you_mean(unknown[0], self.domains)}"
            )
        return torch.tensor([number.get(name, -1) for name in names])

    def warn_about_units(self, samples: Samples) -> None:
        magnitude = float(np.median(samples.magnitudes))
        limit = _SUSPECT_RATIO**2 if samples.layout == "spd" else _SUSPECT_RATIO
        if not 1 / limit < magnitude / self.magnitude < limit:
            warn(
                f"this input has a scale of {magnitude:.3g}, but the model was fitted on a scale of "
                f"{self.magnitude:.3g}. Are the units the same?"
            )

    def warn_about_lengths(self, samples: Samples) -> None:
        if len(short := samples.names[samples.lengths * 3 < self.shortest]):
            warn(
                f"sample {listing(short)}: far shorter than the {self.shortest} or more time points of training"
            )
