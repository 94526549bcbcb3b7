"""The branches of `auto` for multichannel signals. They follow from the shape alone, never a label."""

from typing import Any

import numpy as np

from riemcl.data.samples import Samples
from riemcl.plugins.kinds import Spec

# One branch sees this many channels unreduced: in fMRI the weak axes carry much of the evidence.
_WHOLE_CHANNELS = 128
_WAVES = (4, 12, 32)
_SPACINGS = (1, 3, 9, 27)
_DILATIONS, _DRAWS = 4, 12  # the draws are shared among the dilations
# Random filters serve most signals best, so with few labels they count as this many other branches.
_SHAPES_PRIOR = 24.0
# The channels and their delayed copies make a matrix of about this size.
_DELAYED_ROWS, _DELAYED_AXES, _MOST_LAGS = 48, 24, 8
_MOST_NARROW_BANDS, _BINS_A_NARROW_BAND, _NARROW_AXES = 64, 4, 12


def _branch(name: str, **options: Any) -> Spec:
    return {"descriptor": {"name": name, **options}, "encoder": {"name": "tangent", "ridge": 0.03}}


def _delays(channels: int, length: int) -> dict[str, Spec]:
    lags = min(_MOST_LAGS, _DELAYED_ROWS // min(channels, _DELAYED_AXES), max(length // 2, 2))
    return {
        f"delays_{spacing}": _branch("delays", lags=lags, spacing=spacing, axes=_DELAYED_AXES)
        for spacing in _SPACINGS
        if 2 * (lags - 1) * spacing <= length
    }


def _bands(length: int) -> dict[str, Spec]:
    bins = length // 2
    branches = {"bands": _branch("bands", bands=min(8, bins // 2))} if bins >= 4 else {}
    narrow = min(_MOST_NARROW_BANDS, bins // _BINS_A_NARROW_BAND)
    if narrow >= 16:  # steady rhythms, such as SSVEP or a machine's hum
        branches["narrow_bands"] = _branch(
            "bands", bands=narrow, spacing="linear", axes=_NARROW_AXES
        )
    return branches


def _shapes(length: int) -> dict[str, Spec]:
    """The widest filters span half of the recording."""
    widest = min(max(length / 12, 1), 10_000)
    dilations = np.unique(np.geomspace(1, widest, _DILATIONS).round().astype(int)).tolist()
    draws = _DRAWS // len(dilations)
    prior = {"prior": _SHAPES_PRIOR / len(dilations)}
    return {
        f"shapes_{dilation}": _branch("random_filters", dilation=dilation, draws=draws) | prior
        for dilation in dilations
    }


def signal_branches(samples: Samples) -> dict[str, Spec]:
    channels, length = samples.shape[0], int(np.median(samples.lengths))
    branches = {"gaussian": _branch("gaussian", axes=_WHOLE_CHANNELS)}
    for waves in _WAVES:
        if waves <= length:
            branches[f"waveform_{waves}"] = _branch("time_basis", waves=waves)
    branches |= _delays(channels, length)
    branches["pyramid"] = _branch("pyramid")
    branches |= _bands(length) | _shapes(length)
    if length >= max(_WAVES) and np.ptp(samples.lengths) == 0:  # as trials cut around an event are
        branches["evoked"] = _branch("erp")
    return branches


def signal_views(samples: Samples) -> dict[str, Spec]:
    """The candidates of `train.contrast`. Other layouts have none."""
    if samples.layout in ("spd", "frames"):
        return {}
    views = ["time_warp", "offset", "gain"]
    if samples.shape[0] % 3 == 0:  # as the x, y and z of sensors or joints are
        views.append("rotation")
    return {name: {} for name in views}
