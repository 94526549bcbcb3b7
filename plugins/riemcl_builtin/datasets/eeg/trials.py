"""Cuts MNE's recordings into trials of the same channels and rate, with `mne.Epochs`."""

from collections import defaultdict
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from riemcl import UserError, listing, warn
from riemcl_builtin.datasets.eeg.channels import family, good_channels, own_names
from riemcl_builtin.datasets.eeg.events import Event, Marks

# A trial (C, T), or the reason why there is none.
Outcome = np.ndarray | str


@dataclass(frozen=True)
class TrialFormat:
    """`length` is in samples at `sfreq`. A trial starts `tmin` seconds after time 0 of `baseline`."""

    channels: list[str]
    sfreq: float
    tmin: float
    length: int
    band: list[float] | None = None
    baseline: list[float | None] | None = None
    reject: float | dict[str, float] | None = None
    projectors: bool = True

    def load(self, recording: Any, name: str) -> Any:
        """A copy in memory of `channels`, followed by those that only `reject` looks at."""
        nyquist = min(self.sfreq, recording.info["sfreq"]) / 2
        if self.band and not self.band[0] < self.band[1] < nyquist:
            raise UserError(
                f"data.band must be [low, high] below {nyquist:g} Hz, half the sampling rate."
            )
        picks = own_names(recording, self.channels, name)
        if bad := [channel for channel in picks if channel in recording.info["bads"]]:
            warn(f"{name} marks {listing(bad, 8)} as bad, but data.channels asks for them.")
        if isinstance(self.reject, dict):
            used = set(recording.get_channel_types([recording.ch_names.index(c) for c in picks]))
            for kind in self.reject:
                if not (watched := good_channels(recording, [kind])):
                    warn(f"data.reject: {name} has no good channel of type {kind}.")
                if used.isdisjoint(family(kind)):
                    picks += watched
        recording = recording.copy()
        if self.projectors and not all(one["active"] for one in recording.info["projs"]):
            # Before the channels are picked, so that choosing some does not change their values.
            recording.load_data().apply_proj()
        if hasattr(recording, "event_id"):
            recording.load_data()
        # By index, since MNE refuses a name that is also a type, such as `eog`.
        recording.pick([recording.ch_names.index(channel) for channel in picks]).load_data()
        recording.info["bads"] = []
        return recording

    def filter_and_resample(self, recording: Any) -> Any:
        if self.band:
            # MNE's default IIR filter, as in MOABB: zero-phase Butterworth of order 4.
            recording.filter(*self.band, picks="all", method="iir")
        if recording.info["sfreq"] != self.sfreq:
            recording.resample(self.sfreq)
        return recording

    @property
    def baseline_samples(self) -> tuple[int, int] | None:
        """The baseline's first and last sample, counted from the trial's first."""
        if not self.baseline:
            return None
        low, high = self.baseline
        zero = -round(self.tmin * self.sfreq)
        first = 0 if low is None else zero + int(np.ceil(low * self.sfreq - 1e-6))
        last = self.length - 1 if high is None else zero + int(np.floor(high * self.sfreq + 1e-6))
        if first > last:
            raise UserError(
                f"data.baseline holds no sample. Give [start, end] in seconds; null is the trial's own "
                f"start ({self.tmin:g} s) or end."
            )
        return first, last

    @property
    def reach(self) -> tuple[int, int]:
        """The first and last sample of a trial together with its baseline."""
        first, last = self.baseline_samples or (0, 0)
        return min(first, 0), max(last, self.length - 1)

    def finish(self, epochs: Any) -> list[Outcome]:
        """Corrects and rejects epochs that cover `reach`, with time 0 at each trial's start."""
        if samples := self.baseline_samples:
            epochs.apply_baseline((samples[0] / self.sfreq, samples[1] / self.sfreq))
        kinds = set(epochs.get_channel_types())
        if isinstance(self.reject, dict):
            by_kind = {kind: self.reject[name] for name in self.reject for kind in family(name)}
            limits = {kind: limit for kind, limit in by_kind.items() if kind in kinds}
        else:
            limits = dict.fromkeys(kinds, self.reject) if self.reject else {}
        if limits and len(epochs):
            epochs.drop_bad(reject=limits)
        outcomes: list[Outcome] = [_reason(log, epochs.ch_names) for log in epochs.drop_log]
        if len(epochs):
            start = -self.reach[0]
            values = epochs.get_data(copy=False)[
                :, : len(self.channels), start : start + self.length
            ]
            for index, trial in zip(epochs.selection, values, strict=True):
                outcomes[index] = trial.astype(np.float32)
        return outcomes


def _reason(log: tuple[str, ...], channels: list[str]) -> str:
    if set(log) & {"NO_DATA", "TOO_SHORT"}:
        return "its baseline passes an end of the recording, a join or a gap"
    if set(log) <= set(channels):
        return f"amplitude over data.reject in {listing(log)}"
    return f"marked {listing(name.removeprefix('BAD:') for name in log)}"


def cut_epochs(
    epochs: Any, name: str, trial: TrialFormat, cuts: list[tuple[int, float]]
) -> list[Outcome]:
    """`cuts` are an epoch's index and the trial's start in it, in seconds after its event."""
    import mne

    epochs = trial.filter_and_resample(trial.load(epochs, name))
    values = epochs.get_data(copy=False)
    first, last = trial.reach
    pieces = []
    for index, time in cuts:
        start = round((time - epochs.times[0]) * trial.sfreq)
        # Resampling may round the last point away.
        if start + first < 0 or start + last > len(epochs.times):
            raise UserError(
                f"data.tmin, data.tmax or data.baseline reach outside the epochs of {name}, which run from "
                f"{epochs.times[0]:g} to {epochs.times[-1]:g} s."
            )
        pieces.append(values[index, :, start + first : start + last + 1])
    shortest = min(piece.shape[1] for piece in pieces)
    stacked = np.array([piece[:, :shortest] for piece in pieces])
    return trial.finish(mne.EpochsArray(stacked, epochs.info, tmin=first / trial.sfreq, proj=False))


class Continuous:
    """A raw recording as pieces without a join or a gap, each filtered and resampled alone."""

    def __init__(self, raw: Any, name: str, trial: TrialFormat, marks: Marks) -> None:
        loaded = trial.load(raw, name)
        self._info, self._values = loaded.info, loaded.get_data()
        self._rate = float(raw.info["sfreq"])
        self._trial, self._bad = trial, marks.bad
        count = self._values.shape[1]
        self._missing = ~np.isfinite(self._values).all(axis=0)
        for event in marks.bad:
            if event.name.upper() == "BAD_ACQ_SKIP":
                start = max(round(event.onset * self._rate), 0)
                self._missing[start : round((event.onset + event.duration) * self._rate)] = True
        # EEGLAB puts a join half way between two samples.
        joins = [int(np.floor(time * self._rate + 0.75)) for time in marks.joins]
        changes = np.flatnonzero(np.diff(self._missing)) + 1
        edges = np.unique(np.clip([0, *joins, *changes, count], 0, count)).tolist()
        self._pieces = [(start, end) for start, end in pairwise(edges) if not self._missing[start]]
        # The pieces that windows were cut from, (T, C) by their start in seconds.
        self.filtered: dict[float, np.ndarray] = {}

    @property
    def pieces(self) -> list[tuple[float, float]]:
        """Each piece's start and end, in seconds."""
        return [(start / self._rate, end / self._rate) for start, end in self._pieces]

    @property
    def sample_seconds(self) -> float:
        return 1 / self._rate

    def start_of(self, event: Event) -> float:
        """When an event's trial starts, rounded to samples as `mne.Epochs` does."""
        return (round(event.onset * self._rate) + round(self._trial.tmin * self._rate)) / self._rate

    def cut(self, starts: list[float], *, skip_bad: bool) -> list[Outcome]:
        """The trials at these times, in seconds."""
        trial = self._trial
        outcomes: dict[int, Outcome] = {}
        beginnings = np.array([start for start, _ in self.pieces])
        owners = np.searchsorted(beginnings, np.add(starts, 0.25 / self._rate), side="right") - 1
        samples_in: dict[int, dict[int, int]] = defaultdict(dict)
        for index, (start, owner) in enumerate(zip(starts, owners, strict=True)):
            if owner >= 0:
                first, end = self._pieces[owner]
                sample = round((start - first / self._rate) * trial.sfreq)
                if sample + trial.length <= round((end - first) * trial.sfreq / self._rate):
                    samples_in[owner][index] = sample
                    continue
            outcomes[index] = self._obstacle(start)
        for owner, samples in samples_in.items():
            distinct = sorted(set(samples.values()))
            cut = dict(zip(distinct, self._cut_piece(owner, distinct, skip_bad), strict=True))
            outcomes |= {index: cut[sample] for index, sample in samples.items()}
        return [outcomes[index] for index in range(len(starts))]

    def _cut_piece(self, owner: int, samples: list[int], skip_bad: bool) -> list[Outcome]:
        import mne

        trial = self._trial
        start, end = self._pieces[owner]
        raw = trial.filter_and_resample(mne.io.RawArray(self._values[:, start:end], self._info))
        if not skip_bad:
            values = raw.get_data()[: len(trial.channels)]
            self.filtered[start / self._rate] = values.T.astype(np.float32, order="C")
        if skip_bad and self._bad:
            bad = mne.Annotations(
                [event.onset - start / self._rate for event in self._bad],
                [event.duration for event in self._bad],
                [f"BAD:{event.name}" for event in self._bad],
            )
            raw.set_annotations(bad, emit_warning=False)
        events = np.array([[sample, 0, 1] for sample in samples])
        tmin, tmax = np.divide(trial.reach, trial.sfreq)
        return trial.finish(
            mne.Epochs(raw, events, None, tmin, tmax, None, "all", preload=True, proj=False)
        )

    def _obstacle(self, start: float) -> str:
        first = round(start * self._rate)
        end = first + round(self._trial.length * self._rate / self._trial.sfreq)
        if first < 0 or end > len(self._missing):
            return "passes an end of the recording"
        if not self._missing[first:end].any():
            return "crosses a join"
        rows = np.flatnonzero(~np.isfinite(self._values[:, first:end]).all(axis=1))
        if not len(rows):
            return "crosses a pause"
        return f"has missing values in {listing(self._info.ch_names[row] for row in rows)}"
