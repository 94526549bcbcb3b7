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
_FITTED_POINTS = 1024
# Longer recordings are read in strides, of at most the dilation.
_ENOUGH_POINTS = 128


class RandomFilters(SignalDescriptor):
    """The second moment of random filters' outputs and of cosines: local shapes, and their timing.

    A filter w has 7 taps over about 30% of the channels, which sum to zero in every other draw. Its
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
        times = (centres + offsets).clamp_min(0).minimum(lengths - 1)
        return signals.values[chosen, times].mT.flatten(1)

    def rows(self, signals: Tensor) -> Tensor:
        reach = self.dilation * (_TAPS // 2)
        padded = pad(signals, (reach, reach), mode="replicate")
        windows = padded.unfold(-1, signals.shape[-1], self.dilation)[..., :: self.stride]
        outputs = self.weights.to(signals) @ windows.flatten(1, 2)
        outputs = outputs.add_(self.biases.to(signals)).tanh_().unflatten(1, (self.blocks, -1))
        waves = cosines(self.waves, outputs).expand(len(outputs), self.blocks, -1, -1)
        return torch.cat([outputs, waves], 2)
