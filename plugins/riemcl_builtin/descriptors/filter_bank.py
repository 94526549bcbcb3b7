from collections.abc import Iterator
from functools import lru_cache
from itertools import pairwise
from typing import Annotated

import numpy as np
import torch
from pydantic import Field
from torch import Tensor

from riemcl import Descriptor, Shrinkage
from riemcl_builtin._bounds import Amount, Hertz, PositiveAmount


def _default_bands(sfreq: float, channels: int) -> list[tuple[float, float]]:
    """Many channels get fewer, wider bands. Below 100 Hz they shrink, to stay under the Nyquist frequency."""
    edges = np.linspace(4, 40, np.clip(128 // channels, 2, 9) + 1) * min(1, sfreq / 100)
    return list(pairwise(edges.round(4).tolist()))


@lru_cache(maxsize=1024)
def _steady_state(sections: bytes) -> np.ndarray:
    from scipy.signal import sosfilt_zi

    return sosfilt_zi(np.frombuffer(sections).reshape(-1, 6))[:, None, None]


def _zero_phase(filters: list[np.ndarray], signals: np.ndarray) -> Iterator[np.ndarray]:
    """SciPy's `sosfiltfilt` of (B, C, T) by each band-pass, without solving for its steady state at every call."""
    from scipy.signal import sosfilt

    edge = 6 * len(filters[0]) + 3
    before = 2 * signals[..., :1] - signals[..., edge:0:-1]
    after = 2 * signals[..., -1:] - signals[..., -2 : -edge - 2 : -1]
    extended = np.concatenate([before, signals, after], -1)
    for sections in filters:
        steady = _steady_state(sections.tobytes())
        forth = sosfilt(sections, extended, zi=steady * extended[..., :1])[0]
        back = sosfilt(sections, forth[..., ::-1], zi=steady * forth[..., -1:])[0]
        yield back[..., ::-1][..., edge:-edge]


class FilterBank(Descriptor):
    """The covariance of the channels stacked over frequency `bands`, given as [low, high] in Hz.

    Filters are zero-phase Butterworth band-passes of `order`. The first `skip` seconds are dropped
    after filtering. The default is 2 to 9 bands from 4 to 40 Hz, as many as keep the size within 128.
    """

    layouts = ("channels_time", "time_channels")

    def __init__(
        self,
        *,
        sfreq: float,
        channels: int = 1,
        bands: Annotated[list[tuple[Hertz, Hertz]], Field(max_length=256)] | None = None,
        order: Annotated[int, Field(gt=0, le=64)] = 4,
        skip: Amount = 0.0,
        ridge: PositiveAmount = 1e-3,
        ridge_absolute: PositiveAmount | None = None,
        shrinkage: Shrinkage = 0.0,
    ) -> None:
        from scipy.signal import butter

        super().__init__(ridge=ridge, ridge_absolute=ridge_absolute, shrinkage=shrinkage)
        bands = bands or _default_bands(sfreq, channels)
        for low, high in bands:
            if not low < high < sfreq / 2:
                raise ValueError(
                    f"bands: [{low:g}, {high:g}] must rise and stay below {sfreq / 2:g} Hz"
                )
        self.settled = {"bands": bands}
        self.filters = [butter(order, band, "bandpass", fs=sfreq, output="sos") for band in bands]
        self.skip = round(skip * sfreq)

    def prepare(self, x: Tensor) -> Tensor:
        needed = max(self.skip + 2, 6 * len(self.filters[0]) + 4)
        if x.shape[1] < needed:
            raise ValueError(f"filter_bank needs {needed} time points, but there are {x.shape[1]}")
        signals = x.mT.cpu().contiguous().numpy()
        stacked = np.concatenate(
            [band[..., self.skip :] for band in _zero_phase(self.filters, signals)], axis=1
        )
        return torch.from_numpy(stacked).to(x).mT.contiguous()
