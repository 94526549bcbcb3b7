from typing import Annotated

import torch
from pydantic import Field
from torch import Tensor
from torch.nn.functional import pad

from riemcl import spd
from riemcl_builtin.descriptors._signal import Axes, Ridge, SignalDescriptor, cosines

_TAPS = 7
_CHANNEL_SHARE = 0.3
_QUANTILES = (0.1, 0.9)
_STEEPNESS = 2.0
# Thresholds are read from this many time points of the training part.
_FITTED_POINTS, _BOX_POINTS = 512, 32
# Longer recordings are read in strides, of at most the dilation.
_ENOUGH_POINTS = 64


class RandomFilters(SignalDescriptor):
    """The second moment of random filters' outputs and of cosines: local shapes, and their timing.

    A filter w has 7 taps over about 30% of the channels, which sum to zero in every other draw. Each
    tap reads the mean of `dilation` time points, so a wide filter sees no fine detail or noise. Its
    output is tanh(2(w∗x − b)/σ), where σ is the spread of w∗x in training and b a random quantile of
    it. The filters follow ROCKET (Dempster et al. 2020), which keeps no products of two outputs.

    Args:
        dilation: The time points between two taps.
        draws: The number of independent sets of filters. Each gives one block.
        filters: The number of filters in a draw.
        waves: The number of cosines of time beside them, the constant included.
        axes: More channels than this are reduced to their principal axes.
        ridge: A share of the mean eigenvalue, added to the diagonal.
    """

    def __init__(
        self,
        *,
        dilation: Annotated[int, Field(ge=1, le=10_000)] = 2,
        draws: Annotated[int, Field(ge=1, le=64)] = 4,
        filters: Annotated[int, Field(ge=1, le=256)] = 28,
        waves: Annotated[int, Field(ge=1, le=64)] = 4,
        axes: Axes = 40,
        ridge: Ridge = 1e-2,
    ) -> None:
        super().__init__(axes=axes, ridge=ridge, blocks=draws)
        self.dilation, self.filters, self.waves = dilation, filters, waves
        self.stride = 1
        self.weights = torch.zeros(0)  # (draws · filters, C · taps)
        self.biases = torch.zeros(0)

    def learn(self, signals: spd.Sets, labels: Tensor) -> None:
        typical = int(signals.lengths.median())
        self.stride = max(1, min(self.dilation, typical // _ENOUGH_POINTS))
        weights = self._drawn(signals.values.shape[-1]).to(signals.values)
        outputs = weights @ self._some_windows(signals).mT
        spread = outputs.std(1)
        gains = _STEEPNESS / spread.masked_fill(spread < 1e-6, 1)
        quantiles = torch.empty(len(weights), 1).uniform_(*_QUANTILES).to(outputs.device)
        thresholds = outputs.sort().values.gather(1, (quantiles * _FITTED_POINTS).long())
        self.weights = weights * gains[:, None]
        self.biases = -thresholds * gains[:, None]

    def _drawn(self, channels: int) -> Tensor:
        weights = torch.randn(self.blocks, self.filters, channels, _TAPS)
        weights[1::2] -= weights[1::2].mean(-1, keepdim=True)
        lots = torch.rand(self.blocks, self.filters, channels, 1)
        used = (lots < _CHANNEL_SHARE) | (lots == lots.amin(2, keepdim=True))
        return (weights * used).flatten(2).flatten(0, 1)

    def _some_windows(self, signals: spd.Sets) -> Tensor:
        """What the taps see (points, C · taps) at random time points of random recordings."""
        device = signals.lengths.device
        chosen = torch.randint(len(signals.lengths), (_FITTED_POINTS, 1)).to(device)
        lengths = signals.lengths[chosen]
        centres = (torch.rand(_FITTED_POINTS, 1).to(device) * lengths).long()
        offsets = self.dilation * (torch.arange(_TAPS, device=device) - _TAPS // 2)
        box = torch.arange(self.dilation, device=device) - self.dilation // 2
        if len(box) > _BOX_POINTS:
            box = box[torch.linspace(0, len(box) - 1, _BOX_POINTS).long()]
        times = ((centres + offsets)[..., None] + box).clamp_min(0).minimum(lengths[..., None] - 1)
        return signals.values[chosen[..., None], times].mean(2).mT.flatten(1)

    def _smoothed(self, signals: Tensor) -> Tensor:
        """Means of `dilation` points, continued with the first and last value as far as the taps reach."""
        width, reach = self.dilation, self.dilation * (_TAPS // 2)
        if width == 1:
            return pad(signals, (reach, reach), mode="replicate")
        sides = (reach + width // 2 + 1, reach + (width - 1) // 2)
        sums = pad(signals, sides, mode="replicate").cumsum(-1)
        return (sums[..., width:] - sums[..., :-width]).div_(width)

    def rows(self, signals: Tensor) -> Tensor:
        windows = self._smoothed(signals).unfold(-1, signals.shape[-1], self.dilation)
        windows = windows[..., :: self.stride].flatten(1, 2)
        weights = self.weights.to(signals).expand(len(signals), -1, -1)
        outputs = torch.baddbmm(self.biases.to(signals), weights, windows)
        outputs = outputs.tanh_().unflatten(1, (self.blocks, -1))
        waves = cosines(self.waves, outputs).expand(len(outputs), self.blocks, -1, -1)
        return torch.cat([outputs, waves], 2)
