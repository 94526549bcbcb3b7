"""Scaling, the descriptor and recentring: all that a model fits before its network."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import numpy as np
import torch
from torch import Tensor

from riemcl import spd
from riemcl.data.checks import usual_magnitude
from riemcl.data.descriptor_state import move
from riemcl.data.samples import Samples
from riemcl.data.task import Targets
from riemcl.errors import UserError
from riemcl.interfaces.descriptor import Descriptor
from riemcl.spd.karcher import square_root_factor

_CPU = torch.device("cpu")
_SCALE_SAMPLES = 64
_ARTEFACT_RATIO = 30
_FIT_NUMBERS = 32_000_000
_CHUNK_NUMBERS = 8_000_000


def chunks(samples: Samples, size: int = 1, most: int = 128) -> Iterator[np.ndarray]:
    """Indices in order, few enough at a time that their recordings and matrices stay small."""
    numbers = max(int(samples.lengths.max()) * math.prod(samples.shape), size**2)
    step = min(max(_CHUNK_NUMBERS // numbers, 1), most)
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


def _is_array_of_signals(samples: Samples) -> bool:
    held = samples.recordings
    is_signal = samples.layout in ("channels_time", "time_channels")
    return is_signal and isinstance(held, np.ndarray) and held.dtype.kind in "fiu"


def _learns(descriptor: Descriptor) -> bool:
    return type(descriptor).fit is not Descriptor.fit


def _fit_length(samples: Samples) -> int:
    """How much of each recording `fit` gets. A few frames of many sets tell more than a few whole videos."""
    longest = int(samples.lengths.max())
    if samples.layout != "frames":
        return longest
    share = _FIT_NUMBERS // (len(samples) * int(np.prod(samples.shape)))
    return min(longest, max(share, 2))


def _middle(recording: np.ndarray, length: int) -> Tensor:
    start = max(len(recording) - length, 0) // 2
    return torch.tensor(recording[start : start + length])


def _without_artefacts(samples: Samples) -> np.ndarray:
    """The indices of all but the few with a channel far louder than it is in nine samples of ten."""
    if samples.spreads is None or samples.layout == "spd":
        return np.arange(len(samples))
    spreads = np.nan_to_num(samples.spreads)
    limits = _ARTEFACT_RATIO * np.quantile(spreads, 0.9, axis=0)
    is_wild = ((spreads > limits) & (limits > 0)).any(1)
    return np.flatnonzero(~is_wild) if is_wild.mean() < 0.5 else np.arange(len(samples))


def _for_fitting(samples: Samples, targets: Targets, descriptor: Descriptor) -> np.ndarray:
    """All samples or, where they are too large, a random share with the labelled ones first."""
    most = max(_FIT_NUMBERS // (_fit_length(samples) * int(np.prod(samples.shape))), 2)
    most = min(most, descriptor.enough_to_fit or most)
    # One spike would set its channel's scale. Where labels count, it may be a rare class instead.
    usable = np.arange(len(samples)) if descriptor.uses_labels else _without_artefacts(samples)
    if len(usable) <= most:
        return usable
    order = usable[torch.randperm(len(usable)).numpy()]
    if not descriptor.uses_labels:
        return np.sort(order[:most])
    unknown = ~targets.task.is_known(targets.values[order])
    return np.sort(order[unknown.argsort(kind="stable")][:most])


@dataclass(frozen=True)
class Preprocessing:
    descriptor: Descriptor
    scale: float = 1.0
    magnitude: float = 1.0  # of the data that it was fitted on
    shortest: int = 1  # of that data's recordings
    recenter: bool = False
    domains: list[str] = field(default_factory=list)
    whiteners: Tensor | None = None  # (domains, n, n)
    device: torch.device = _CPU

    @staticmethod
    def of(
        descriptor: Descriptor, samples: Samples, *, scale: bool, device: torch.device = _CPU
    ) -> Preprocessing:
        """With the samples' unit taken out, and nothing else fitted yet."""
        move(descriptor, device)
        magnitude = usual_magnitude(samples.magnitudes)
        factor = 1 / magnitude if scale and descriptor.scaled else 1.0
        return Preprocessing(
            descriptor, factor, magnitude, int(samples.lengths.min()), device=device
        )

    def fit_descriptor(self, samples: Samples, targets: Targets) -> None:
        if _learns(self.descriptor):
            index = _for_fitting(samples, targets, self.descriptor)
            if _is_array_of_signals(samples):
                recordings = spd.Sets.of(self._signals(samples, index, np.float64).contiguous())
            else:
                length = _fit_length(samples)
                some = spd.Sets.of([_middle(samples.recording(one), length) for one in index])
                values = some.values.mul_(self.scale).to(self.device)
                recordings = spd.Sets(values, some.lengths.to(self.device))
            with torch.enable_grad():
                self.descriptor.fit(recordings, targets.values_of(index, self.device))
            move(self.descriptor, self.device)

    @staticmethod
    def fit(
        descriptor: Descriptor,
        samples: Samples,
        targets: Targets | None = None,
        *,
        scale: bool,
        recenter: bool,
        device: torch.device = _CPU,
    ) -> Preprocessing:
        """With `targets`, the descriptor is fitted too. Without, it is taken as it is."""
        fitted = Preprocessing.of(descriptor, samples, scale=scale, device=device)
        if targets is not None:
            fitted.fit_descriptor(samples, targets)
        is_signal = samples.layout in ("channels_time", "time_channels")
        if scale and descriptor.scaled and is_signal and not _learns(descriptor):
            # Filters may keep a tiny share of the power, and ReEig's threshold must suit what they keep.
            some = np.unique(np.linspace(0, len(samples) - 1, _SCALE_SAMPLES).astype(int))
            power = torch.cat(
                [batch.trace() / batch.size for batch in fitted.matrices(samples[some])]
            )
            fitted = replace(fitted, scale=fitted.scale / float(power.median().sqrt()))
        return replace(fitted, recenter=recenter).with_domains_of(samples)

    @property
    def uses_labels(self) -> bool:
        return _learns(self.descriptor) and self.descriptor.uses_labels

    def _signals(self, samples: Samples, index: np.ndarray, dtype: type) -> Tensor:
        """Scaled recordings (B, T, C) of an array, read at once and in its order in memory."""
        signals = samples.recordings[samples.rows[index]]
        scaled: np.ndarray = np.empty(signals.shape, dtype)
        np.multiply(signals, self.scale, out=scaled, dtype=float)
        values = torch.from_numpy(scaled).to(self.device)
        return values.mT if samples.layout == "channels_time" else values

    def raw(
        self, samples: Samples, index: np.ndarray, dtype: torch.dtype = torch.float64
    ) -> spd.Sets:
        """Scaled recordings: in float64, unless the descriptor can do with `dtype`."""
        single = dtype == torch.float32 and self.descriptor.single_precision
        if single and _is_array_of_signals(samples):
            # Such descriptors work channel by channel, so that order in memory is kept.
            return spd.Sets.of(self._signals(samples, index, np.float32))
        sets = spd.Sets.of([torch.from_numpy(samples.recording(one)) for one in index])
        values = sets.values.mul_(self.scale)
        if single and not values.is_complex():
            values = values.float()
        return spd.Sets(values.to(self.device), sets.lengths.to(self.device))

    @torch.no_grad()
    def prepare(self, raw: spd.Sets, domains: Tensor | None = None) -> spd.Sets:
        sets = raw.map_dense(lambda x: _as_real(self.descriptor.prepare(x), self.descriptor))
        values = sets.values
        if self.whiteners is not None and domains is not None:
            whiteners = self.whiteners[domains.to(self.whiteners.device)]
            values = self.descriptor.recenter(values, whiteners.to(values))
        return spd.Sets(values, sets.lengths)

    def matrices(self, samples: Samples) -> Iterator[spd.Batch]:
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
            roots = torch.cat([square_root_factor(batch.dense()) for batch in self.matrices(own)])
            whiteners[name] = spd.gram_function(
                spd.karcher_root(roots, tolerance=1e-4), spd.Power(-0.5)
            )
        return replace(
            self, domains=domains, whiteners=torch.stack([whiteners[name] for name in domains])
        )

    def domain_numbers(self, names: np.ndarray) -> Tensor:
        """Each domain's number, or −1 for an unknown one."""
        number = {name: position for position, name in enumerate(self.domains)}
        return torch.tensor([number.get(name, -1) for name in names.tolist()])
