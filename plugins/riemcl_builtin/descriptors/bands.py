import math
from typing import Annotated, Literal

import torch
from pydantic import Field
from torch import Tensor

from riemcl import spd
from riemcl_builtin._bounds import Amount, Hertz
from riemcl_builtin.descriptors._signal import Axes, Ridge, SignalDescriptor
from riemcl_builtin.descriptors._transforms import Transform

# The default bands start at this many cycles in a typical recording.
_FEWEST_CYCLES = 2
_NYQUIST = 0.5


class Bands(SignalDescriptor):
    """One covariance for each frequency band, which holds rhythms and their spatial patterns.

    Each is the real part of the cross-spectrum, averaged over the band, of the recording without
    its mean and with its first and last eighth tapered.

    Args:
        sfreq: The sampling rate in Hz, needed only where `bands` lists frequencies.
        bands: [low, high] pairs in Hz, or a number of bands. Those cover all from two cycles in a
            typical recording up to half the sampling rate.
        spacing: Of a number of bands: `log` widens them with frequency, and `linear` does not.
        transform: What is made of each recording first.
        axes: More channels than this are reduced to their principal axes.
        ridge: A share of each band's mean eigenvalue, added to its diagonal.
    """

    def __init__(
        self,
        *,
        sfreq: float | None = None,
        bands: Annotated[int, Field(ge=1, le=256)]
        | Annotated[list[tuple[Amount, Hertz]], Field(min_length=1, max_length=256)] = 8,
        spacing: Literal["log", "linear"] = "log",
        transform: Transform = None,
        axes: Axes = 32,
        ridge: Ridge = 1e-2,
    ) -> None:
        count = bands if isinstance(bands, int) else len(bands)
        super().__init__(axes=axes, ridge=ridge, blocks=count, transform=transform)
        self.spacing = spacing
        self.edges = torch.zeros(0, 2)  # in cycles a time point
        self.listed = not isinstance(bands, int)
        if not isinstance(bands, int):
            if sfreq is None:
                raise ValueError("bands in Hz need the sampling rate: set data.sfreq")
            for low, high in bands:
                if not low < high <= sfreq / 2:
                    raise ValueError(
                        f"bands: [{low:g}, {high:g}] must rise and end by {sfreq / 2:g} Hz"
                    )
            self.edges = torch.tensor(bands, dtype=torch.float64) / sfreq

    def learn(self, signals: spd.Sets, labels: Tensor) -> None:
        if self.listed:
            return
        lowest = min(_FEWEST_CYCLES / float(signals.lengths.median()), _NYQUIST / 8)
        share = torch.linspace(0, 1, self.blocks + 1, dtype=torch.float64)
        if self.spacing == "log":
            # Like the mel scale it is linear at first, where a recording has few cycles to tell apart.
            knee = 4 * lowest
            edges = (lowest + knee) * ((_NYQUIST + knee) / (lowest + knee)) ** share - knee
        else:
            edges = lowest + (_NYQUIST - lowest) * share
        self.edges = edges.unfold(0, 2, 1).clone()

    def rows(self, signals: Tensor) -> Tensor:
        length = signals.shape[-1]
        centred = signals - signals.mean(-1, keepdim=True)
        spectrum = torch.view_as_real(torch.fft.rfft(centred * _taper(signals), norm="ortho"))
        bins, shares = self._bins(length, signals.device)
        weights = (2 * bins.shape[1] * shares).sqrt().to(signals.dtype)
        return (spectrum[:, :, bins] * weights[..., None]).flatten(-2).transpose(1, 2)

    def _bins(self, length: int, device: torch.device) -> tuple[Tensor, Tensor]:
        """The Fourier bins (bands, width) that each band touches, and each one's share of it."""
        low, high = (self.edges.to(device) * length + 0.5).mT[..., None]
        width = int((high.ceil() - low.floor()).max())
        bins = low.floor() + torch.arange(width, device=device)
        overlap = (torch.minimum(bins + 1, high) - torch.maximum(bins, low)).clamp_min(0)
        return bins.long().clamp_max(length // 2), overlap / (high - low)


def _taper(signals: Tensor) -> Tensor:
    length = signals.shape[-1]
    time = (torch.arange(length, dtype=signals.dtype, device=signals.device) + 0.5) / length
    rise = (8 * torch.minimum(time, 1 - time)).clamp_max(1)
    return torch.sin(math.pi / 2 * rise).square()
