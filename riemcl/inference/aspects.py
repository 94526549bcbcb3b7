"""The parts of a signal that an explanation asks about: channels, bands and stretches of time."""

from collections.abc import Callable
from functools import partial
from itertools import pairwise

import numpy as np

from riemcl.data.samples import Samples

# Gives the first recording (T, C) with one part taken from the second.
Swap = Callable[[np.ndarray, np.ndarray], np.ndarray]
_MOST_CHANNEL_GROUPS = 128
_PERIODS = 5
_RHYTHM_EDGES = (0, 4, 8, 13, 30, 60)  # Hz: delta to gamma
_LEAST_RATE_FOR_RHYTHMS = 60
_OCTAVES = 5


def _swap_channels(rows: np.ndarray, own: np.ndarray, donor: np.ndarray) -> np.ndarray:
    mixed = own.copy()
    mixed[:, rows] = donor[:, rows]
    return mixed


def _swap_band(low: float, high: float, own: np.ndarray, donor: np.ndarray) -> np.ndarray:
    cycles = np.abs(np.fft.fftfreq(len(own)))
    inside = (cycles >= low) & ((cycles < high) | (high >= 0.5))
    change = np.fft.ifft(np.fft.fft(donor - own, axis=0) * inside[:, None], axis=0)
    return own + (change if np.iscomplexobj(own) else change.real)


def _swap_period(start: float, end: float, own: np.ndarray, donor: np.ndarray) -> np.ndarray:
    first, last = round(start * len(own)), round(end * len(own))
    return np.concatenate([own[:first], donor[first:last], own[last:]])


def channels_of(samples: Samples) -> dict[str, Swap]:
    """Each channel or, of very many, runs of neighbours."""
    count = samples.shape[0]
    names = samples.channels or [f"channel {number}" for number in range(count)]
    swaps: dict[str, Swap] = {}
    for rows in np.array_split(np.arange(count), min(count, _MOST_CHANNEL_GROUPS)):
        name = names[rows[0]] if len(rows) == 1 else f"{names[rows[0]]} to {names[rows[-1]]}"
        swaps[name] = partial(_swap_channels, rows)
    return swaps


def bands_of(samples: Samples, sfreq: float | None) -> dict[str, Swap]:
    """EEG's usual bands where the rate allows, and else octaves."""
    rate, unit = (sfreq, "Hz") if sfreq else (1.0, "cycles a step")
    if rate >= _LEAST_RATE_FOR_RHYTHMS:
        edges = [*(edge for edge in _RHYTHM_EDGES if edge < 0.4 * rate), rate / 2]
    else:
        edges = [0, *(rate / 2 ** np.arange(_OCTAVES, 0, -1))]
    return {
        f"{low:.3g}–{high:.3g} {unit}": partial(_swap_band, low / rate, high / rate)
        for low, high in pairwise(edges)
    }


def periods_of(samples: Samples, sfreq: float | None) -> dict[str, Swap]:
    """Equal parts of each sample: in seconds from its start where all have one length."""
    whole, unit = 100.0, "%"
    if sfreq and not np.ptp(samples.lengths):
        whole, unit = samples.lengths[0] / sfreq, " s"
    edges = np.linspace(0, 1, min(_PERIODS, samples.lengths.min()) + 1)
    return {
        f"{start * whole:.3g}–{end * whole:.3g}{unit}": partial(_swap_period, start, end)
        for start, end in pairwise(edges)
    }
