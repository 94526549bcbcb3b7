"""Samples from what a Python caller holds: an array, a list of recordings, or MNE's epochs."""

from dataclasses import replace
from typing import Any, Literal

import numpy as np

from riemcl.data.samples import Samples, check_data
from riemcl.errors import UserError
from riemcl.interfaces.dataset import Data, Layout

_SAMPLES_LOOKED_AT = 9


def _is_symmetric(one: np.ndarray) -> bool:
    is_square = one.ndim == 2 and one.shape[0] == one.shape[1] and one.dtype.kind in "fiu"
    return (
        is_square
        and one.size > 0
        and np.allclose(one, one.T, atol=1e-4 * np.abs(one).max(), equal_nan=True)
    )


def _layout_of(recordings: Any) -> Layout:
    first = [np.asarray(one) for one in recordings[:_SAMPLES_LOOKED_AT]]
    if first and first[0].ndim > 2:
        return "frames"
    # One bad matrix among good ones should be named, not turn them all into signals.
    return "spd" if 2 * sum(map(_is_symmetric, first)) >= len(first) else "channels_time"


def _from_epochs(epochs: Any) -> Data:
    good = epochs.copy().load_data().pick("data", exclude="bads")
    positions = np.array([channel["loc"][:3] for channel in good.info["chs"]])
    known = np.isfinite(positions).all() and positions.any()
    return Data(
        good.get_data(),
        "channels_time",
        sfreq=good.info["sfreq"],
        channels=good.ch_names,
        positions=positions if known else None,
    )


def _from_array(X: Any, layout: Layout | Literal["auto"]) -> Data:
    recordings = [np.asarray(one) for one in X] if isinstance(X, list | tuple) else np.asarray(X)
    if (
        not isinstance(recordings, list)
        and recordings.ndim < 3
        and (recordings.dtype != object or not recordings.ndim)
    ):
        raise UserError(
            f"X has shape {recordings.shape}, but needs an axis of samples: for one sample, pass X[None]"
        )
    return Data(recordings, _layout_of(recordings) if layout == "auto" else layout)


def as_samples(
    X: Any,
    layout: Layout | Literal["auto"],
    y: Any = None,
    task: str = "classification",
    *,
    sfreq: float | None = None,
    **columns: Any,
) -> Samples:
    """Checked samples. Epochs bring their own layout and rate."""
    is_epochs = hasattr(X, "events") and hasattr(X, "get_data")
    data = _from_epochs(X) if is_epochs else _from_array(X, layout)
    return check_data(replace(data, labels=y, **columns), sfreq=data.sfreq or sfreq, task=task)
