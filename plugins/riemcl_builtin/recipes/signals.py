"""The branches of `auto` for multichannel signals. They follow from the shape alone, never a label."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from riemcl import Recipe, Survey
from riemcl_builtin._bounds import Count

Config = dict[str, Any]


@dataclass(kw_only=True)
class SignalRecipe(Recipe):
    """The constants of the branches for signals.

    Args:
        ridge: That of each branch's `tangent` encoder.
        whole_channels: `gaussian` keeps all axes, as the weak ones may carry the evidence, in blocks of this many.
        waves: The cosines of each `waveform` branch.
        spacings: Between the lags of each `delays` branch.
        lags: The most in a `delays` branch.
        delayed_rows: The channels and their delayed copies make a matrix of about this size.
        narrow_bands: The most, for steady rhythms such as SSVEP or a machine's hum.
        dilations: How many widths the random filters have.
        draws: Of random filters, shared among the dilations.
        shapes_prior: With few labels, the random filters count as this many other branches.
    """

    ridge: Annotated[float, Field(ge=1e-6, le=1e3)] = 0.03
    whole_channels: Count = 128
    waves: Sequence[Count] = (4, 12, 32)
    spacings: Sequence[Count] = (1, 3, 9, 27)
    lags: Count = 8
    delayed_rows: Count = 48
    narrow_bands: Count = 64
    dilations: Count = 4
    draws: Count = 12
    shapes_prior: Annotated[float, Field(gt=0, le=1e6)] = 24.0

    def _branch(self, name: str, **options: Any) -> Config:
        encoder = {"name": "tangent", "ridge": self.ridge}
        return {"descriptor": {"name": name, **options}, "encoder": encoder}

    def _delays(self, channels: int, length: int) -> dict[str, Config]:
        axes = max(self.delayed_rows // 2, 1)
        lags = min(self.lags, self.delayed_rows // min(channels, axes), max(length // 2, 2))
        return {
            f"delays_{spacing}": self._branch("delays", lags=lags, spacing=spacing, axes=axes)
            for spacing in self.spacings
            if 2 * (lags - 1) * spacing <= length
        }

    def _bands(self, length: int) -> dict[str, Config]:
        bins = length // 2
        branches = {"bands": self._branch("bands", bands=min(8, bins // 2))} if bins >= 4 else {}
        if (narrow := min(self.narrow_bands, bins // 4)) >= 16:
            branches["narrow_bands"] = self._branch(
                "bands", bands=narrow, spacing="linear", axes=12
            )
        return branches

    def _shapes(self, length: int) -> dict[str, Config]:
        """The widest filters span half of the recording."""
        widest = min(max(length / 12, 1), 10_000)
        dilations = np.unique(np.geomspace(1, widest, self.dilations).round().astype(int)).tolist()
        draws = max(self.draws // len(dilations), 1)
        prior = {"prior": self.shapes_prior / len(dilations)}
        return {
            f"shapes_{one}": self._branch("random_filters", dilation=one, draws=draws) | prior
            for one in dilations
        }

    def signal_branches(self, data: Survey) -> dict[str, Config]:
        channels, length = data.shape[0], int(np.median(data.lengths))
        branches = {"gaussian": self._branch("gaussian", axes=2048, block=self.whole_channels)}
        for waves in self.waves:
            if waves <= length:
                branches[f"waveform_{waves}"] = self._branch("time_basis", waves=waves)
        branches |= self._delays(channels, length)
        branches["pyramid"] = self._branch("pyramid")
        branches |= self._bands(length) | self._shapes(length)
        if length >= 32 and np.ptp(data.lengths) == 0:  # as trials cut around an event are
            branches["evoked"] = self._branch("erp")
        return branches

    def signal_views(self, data: Survey) -> dict[str, Config]:
        """The candidates of `train.contrast`."""
        views = ["time_warp", "offset", "gain"]
        if data.shape[0] % 3 == 0:  # as the x, y and z of sensors or joints are
            views.append("rotation")
        return {name: {} for name in views}
