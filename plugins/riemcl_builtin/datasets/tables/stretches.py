"""A stretch: rows of one recording and one label, with no gap."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from fractions import Fraction

import numpy as np

from riemcl import UserError, listing, warn
from riemcl_builtin.datasets._roles import Tags

SAME_RATE = 0.02
_IDLE_RATIO = 10

# Its time, its name and how long it lasts.
Marker = tuple[float, str, float]


@dataclass(frozen=True)
class Stretch:
    values: np.ndarray  # (T, C)
    times: np.ndarray  # (T,): seconds where the rate is known, else rows
    rate: float | None
    recording: str
    tags: Tags
    targets: np.ndarray | None  # (T,): a label that is a number of its own in each row
    follows: bool = False  # the stretch before it, without a gap
    markers: Sequence[Marker] = ()

    def source(self, file: str) -> str:
        return f"{file}:{self.recording}" if self.recording else file

    def rows(self, first: int, end: int, *, follows: bool) -> "Stretch":
        targets = None if self.targets is None else self.targets[first:end]
        values, times = self.values[first:end], self.times[first:end]
        return replace(self, values=values, times=times, targets=targets, follows=follows)

    def shifted(self, seconds: float) -> "Stretch":
        if not seconds:
            return self
        markers = [(time + seconds, name, length) for time, name, length in self.markers]
        return replace(self, times=self.times + seconds, markers=markers)

    def marked(self, markers: Sequence[Marker]) -> "Stretch":
        """With those of `markers` that fall on its rows."""
        half = 0.5 / (self.rate or 1)
        begin, end = self.times[0] - half, self.times[-1] + half
        return replace(self, markers=[one for one in markers if begin <= one[0] < end])

    def resampled(self, rate: float) -> "Stretch":
        from scipy.signal import resample_poly

        assert self.rate
        ratio = Fraction(rate / self.rate).limit_denominator(1000)
        if not 0 < ratio <= 100:
            raise UserError(f"data.resample: {self.rate:g} Hz cannot become {rate:g} Hz.")
        # Centred, since the filter's ripple would turn a large offset into a tone.
        mean = self.values.mean(axis=0)
        values = resample_poly(self.values - mean, *ratio.as_integer_ratio(), padtype="edge") + mean
        old, new = np.arange(len(self.times)), np.arange(len(values)) / float(ratio)
        targets = None if self.targets is None else np.interp(new, old, self.targets)
        # Rows that are added after the last keep its pace.
        times = np.interp(new, old, self.times) + np.maximum(new - old[-1], 0) / self.rate
        return replace(self, values=values, times=times, rate=rate, targets=targets)


def at_one_rate(
    files: list[list[Stretch]], wanted: float | None, *, quietly: bool
) -> tuple[float | None, list[list[Stretch]]]:
    """At the rate that is `wanted`, or else the lowest, unless that is a device's idling."""
    stretches = [stretch for file in files for stretch in file]
    rates = np.array([stretch.rate or 0 for stretch in stretches])
    if not rates.any():
        return None, files
    if not rates.all():
        raise UserError("Only some files of data.path tell their rate. Set data.sfreq.")
    rows = [len(stretch.values) for stretch in stretches]
    usual = np.quantile(rates, 0.5, weights=rows, method="inverted_cdf")
    known = np.sort(rates[rates * _IDLE_RATIO >= usual])
    lowest = known[known < known[0] * (1 + SAME_RATE)]
    rate = wanted or float(lowest[len(lowest) // 2])
    odd = {own for own in rates.tolist() if abs(own / rate - 1) > SAME_RATE}
    if odd and not quietly:
        names = listing(f"{own:g}" for own in sorted(odd))
        warn(f"Recordings at {names} Hz are resampled to {rate:g} Hz.")
    return rate, [
        [one.resampled(rate) if one.rate in odd else one for one in file] for file in files
    ]
