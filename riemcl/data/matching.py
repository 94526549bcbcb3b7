"""Brings new samples to the channels and the length of a model's training data."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from riemcl.data.checks import inspect
from riemcl.data.samples import Samples, check_data
from riemcl.data.windows import place_windows
from riemcl.errors import UserError, listing, warn
from riemcl.interfaces.dataset import Data, Layout


class _Channels(Sequence[np.ndarray]):
    """Some channels of each recording, taken when it is read."""

    def __init__(self, samples: Samples, order: list[int]) -> None:
        self._samples = samples
        self._index: dict[Layout, Any] = {
            "spd": np.ix_(order, order),
            "channels_time": order,
            "time_channels": (slice(None), order),
        }

    def __len__(self) -> int:
        return len(self._samples)

    def __getitem__(self, row: Any) -> Any:
        recording = self._samples.recordings[self._samples.rows[row]]
        return np.asarray(recording)[self._index[self._samples.layout]]


def with_channels(samples: Samples, wanted: Sequence[str] | None) -> Samples:
    """The wanted channels in their order, where both sides have names. Other channels are dropped."""
    own = samples.channels
    if not (own and wanted) or tuple(wanted) == own or samples.layout == "frames":
        return samples
    place = {name.casefold(): index for index, name in enumerate(own)}
    place |= {name: index for index, name in enumerate(own)}
    order = [place.get(name, place.get(name.casefold(), -1)) for name in wanted]
    missing = [name for name, index in zip(wanted, order, strict=True) if index < 0]
    if len(missing) == len(wanted) == len(own):
        warn(
            f"the model's channels are {listing(wanted)}, and these are {listing(own)}: "
            "they are taken by position"
        )
        return samples
    if missing:
        raise UserError(
            f"the model needs the channel(s) {listing(missing, 12)}, but this input has only {listing(own, 12)}"
        )
    recordings = _Channels(samples, order)
    facts = inspect(recordings, samples.layout, samples.names)
    if faults := [f"sample {samples.names[row]} {fault}" for row, fault in facts.faults.items()]:
        raise UserError(f"in the model's channels, {listing(faults, 3)}")
    return replace(
        samples,
        recordings=recordings,
        rows=np.arange(len(samples)),
        shape=facts.shape,
        lengths=facts.lengths,
        magnitudes=facts.magnitudes,
        channels=tuple(wanted),
        positions=None if samples.positions is None else samples.positions[order],
    )


def in_windows(
    samples: Samples, is_long: np.ndarray, length: int, step: int, rate: float | None
) -> Samples:
    """The samples marked by `is_long` (N,) cut into windows of `length` rows, and the others whole."""
    rows = samples.lengths
    windows = place_windows(np.c_[0 * rows, rows], np.where(is_long, length, rows), step)
    parents, starts, ends = windows.T
    signals = [np.asarray(samples.recordings[row]) for row in samples.rows]
    signals = [x.T for x in signals] if samples.layout == "channels_time" else signals
    cut = samples[parents]
    offsets = 0 if cut.spans is None else cut.spans[:, :1]
    data = Data(
        [signals[k][start:end] for k, start, end in windows],
        "time_channels",
        names=(
            cut.names + np.where(is_long[parents], "@" + (starts // step).astype(str), "")
        ).tolist(),
        domains=cut.domains,
        sfreq=samples.sfreq,
        channels=samples.channels,
        sources=cut.names if cut.sources is None else cut.sources,
        spans=np.round(offsets + np.c_[starts, ends] / (rate or 1), 6),
    )
    # A sensor that stands still for a while must not stop the rest of the recording.
    return check_data(data, skip_invalid=True)
