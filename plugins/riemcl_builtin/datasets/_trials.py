"""Cuts MNE's recordings into trials of the same channels and rate."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from riemcl import UserError, listing, warn

from ._events import Event


def good_eeg_channels(recording: Any) -> list[str]:
    kinds = zip(recording.ch_names, recording.get_channel_types(), strict=True)
    return [name for name, kind in kinds if kind == "eeg" and name not in recording.info["bads"]]


def shared_channels(good: dict[str, list[str]]) -> list[str]:
    """The channels that are good in every recording, in the first one's order."""
    for name, channels in good.items():
        if not channels:
            raise UserError(
                f"{name} has no good EEG channel. Name the channels to use in data.channels."
            )
    common = set.intersection(
        *({channel.casefold() for channel in channels} for channels in good.values())
    )
    if not common:
        raise UserError(
            f"No EEG channel is good in all of {listing(good)}. Channels are matched by name."
        )
    if lost := sorted(
        {c for channels in good.values() for c in channels if c.casefold() not in common}
    ):
        warn(
            f"Left out the channels {listing(lost, 8)}: they are bad or missing in some recordings."
        )
    return [channel for channel in next(iter(good.values())) if channel.casefold() in common]


@dataclass(frozen=True)
class TrialFormat:
    channels: list[str]
    sfreq: float
    band: list[float] | None

    def cut(
        self, recording: Any, name: str, events: list[Event], window: tuple[float, float]
    ) -> dict[int, np.ndarray]:
        """The (C, T) trials by their event's index. The window leaves out its end."""
        import mne

        length = round((window[1] - window[0]) * self.sfreq)
        if length < 2:
            raise UserError(
                f"data.tmax ({window[1]:g} s) must come after data.tmin ({window[0]:g} s)."
            )
        recording = self._prepared(recording, name)
        if isinstance(recording, mne.BaseEpochs):
            return self._crop_epochs(recording, name, events, window[0], length)
        trials = {}
        for index, event in enumerate(events):
            start = round((event.onset + window[0]) * self.sfreq)
            if 0 <= start <= recording.n_times - length:
                trial = recording.get_data(
                    start=start, stop=start + length, reject_by_annotation="omit"
                )
                if trial.shape[1] == length:
                    trials[index] = trial.astype(np.float32)
        if dropped := len(events) - len(trials):
            warn(
                f"{name}: left out {dropped} of {len(events)} trials that pass its ends or are marked bad."
            )
        return trials

    def _crop_epochs(
        self, epochs: Any, name: str, events: list[Event], tmin: float, length: int
    ) -> dict[int, np.ndarray]:
        start = round((tmin - epochs.times[0]) * self.sfreq)
        # Resampling may round the last point away.
        if start < 0 or start + length > len(epochs.times) + 1:
            raise UserError(
                f"data.tmin and data.tmax reach outside the epochs of {name}, which run from "
                f"{epochs.times[0]:g} to {epochs.times[-1]:g} s."
            )
        values = epochs.get_data(copy=False)[..., start : start + length]
        return {
            index: values[int(event.onset)].astype(np.float32) for index, event in enumerate(events)
        }

    def _prepared(self, recording: Any, name: str) -> Any:
        picks = self._own_names(recording, name)
        recording = recording.copy().load_data().pick(picks)
        if self.band:
            nyquist = min(self.sfreq, recording.info["sfreq"]) / 2
            if not self.band[0] < self.band[1] < nyquist:
                raise UserError(
                    f"data.band must be [low, high] below {nyquist:g} Hz, half the sampling rate."
                )
            # MNE's default IIR filter, as in MOABB: zero-phase Butterworth of order 4.
            recording.filter(*self.band, picks="all", method="iir")
        if recording.info["sfreq"] != self.sfreq:
            recording.resample(self.sfreq)
        return recording

    def _own_names(self, recording: Any, name: str) -> list[str]:
        own = {channel.casefold(): channel for channel in recording.ch_names}
        if missing := [channel for channel in self.channels if channel.casefold() not in own]:
            raise UserError(
                f"{name} lacks the channels {listing(missing, 8)}. It has {listing(own.values(), 8)}."
            )
        picks = [own[channel.casefold()] for channel in self.channels]
        if len(set(picks)) < len(picks):
            raise UserError("data.channels names a channel twice.")
        if bad := [channel for channel in picks if channel in recording.info["bads"]]:
            warn(f"{name} marks {listing(bad, 8)} as bad, but data.channels asks for them.")
        return picks
