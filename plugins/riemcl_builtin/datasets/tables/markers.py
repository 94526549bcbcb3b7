"""Trials at a table's markers, and its filter: both by the code that cuts other EEG."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np

from riemcl import UserError
from riemcl_builtin.datasets._guards import import_extra, reading
from riemcl_builtin.datasets.eeg.cutting import Cutter
from riemcl_builtin.datasets.eeg.events import Event, aliases_of, select, sort_marks
from riemcl_builtin.datasets.eeg.recordings import passing_on_warnings
from riemcl_builtin.datasets.eeg.trials import TrialFormat
from riemcl_builtin.datasets.tables.stretches import Stretch
from riemcl_builtin.datasets.tables.tracks import unbroken_runs


@contextmanager
def _as_raw(
    name: str, stretches: Sequence[Stretch], channels: list[str], rate: float | None
) -> Iterator[Any]:
    if not rate:
        raise UserError(f"{name} tells no rate, which trials and data.band need. Set data.sfreq.")
    mne = import_extra("mne", "eeg")
    with passing_on_warnings(name), reading(name):
        values = np.concatenate([stretch.values for stretch in stretches])
        yield mne.io.RawArray(values.T, mne.create_info(channels, rate, "eeg"))


def band_passed(
    name: str, stretches: list[Stretch], channels: list[str], rate: float | None, band: list[float]
) -> list[Stretch]:
    """Filtered from one gap to the next, across changes of label."""
    filtered = []
    for run in unbroken_runs(stretches):
        with _as_raw(name, run, channels, rate) as raw:
            trial = TrialFormat(channels, raw.info["sfreq"], 0, 0, band)
            values = trial.filter_and_resample(trial.load(raw, name)).get_data().T
        parts = np.split(values, np.cumsum([len(one.values) for one in run[:-1]], dtype=int))
        filtered += [replace(one, values=part) for one, part in zip(run, parts, strict=True)]
    return filtered


def trials_at_markers(
    cutter: Cutter,
    name: str,
    stretches: Sequence[Stretch],
    channels: list[str],
    rate: float | None,
    *,
    takes_any: bool,
) -> Iterator[tuple[int, Stretch]]:
    """One file's trials, each with its number, which counts the rejected too.

    A column of labels names the class, where there is one. A recording with only unwanted events is
    left out, unless it `takes_any`: then, as without events, it gives windows.
    """
    recordings = defaultdict(list)
    for stretch in stretches:
        recordings[stretch.recording].append(stretch)
    count = 0
    for recording, own in recordings.items():
        where = f"{name}:{recording}" if recording else name
        firsts = np.cumsum([0, *(len(one.values) for one in own[:-1])])
        with _as_raw(where, own, channels, rate) as raw:
            sfreq = raw.info["sfreq"]
            marks = sort_marks(list(_events(own, firsts, sfreq)), cutter.events, where)
            marks.joins.extend(firsts[1:][[not one.follows for one in own[1:]]] / sfreq)
            if marks.events and not takes_any and not select(marks.events, cutter.events):
                cutter.skip(marks)
                continue
            trials = cutter.cut(raw, where, marks, channels, sfreq)
        times = np.concatenate([one.times for one in own])
        for trial in trials:
            start = round(trial.start * sfreq)
            cue = own[
                max(firsts.searchsorted(start - round((cutter.tmin or 0) * sfreq), "right") - 1, 0)
            ]
            tags = cue.tags | {"label": cue.tags.get("label") or trial.label}
            rows = slice(start, start + trial.values.shape[1])
            yield (
                count + trial.number,
                Stretch(trial.values.T, times[rows], rate, recording, tags, None),
            )
        count += max(len(marks.events), trials[-1].number + 1 if trials else 0)


def _events(stretches: Sequence[Stretch], firsts: np.ndarray, rate: float) -> Iterator[Event]:
    for stretch, first in zip(stretches, firsts, strict=True):
        for time, name, seconds in stretch.markers:
            row = first + stretch.times.searchsorted(time - 0.5 / rate)
            yield Event(row / rate, name, aliases_of(name), seconds)
