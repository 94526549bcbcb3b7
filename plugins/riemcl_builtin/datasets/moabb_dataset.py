"""The public EEG datasets that MOABB fetches."""

import sys
from collections.abc import Iterator
from contextlib import redirect_stdout
from difflib import get_close_matches
from pathlib import Path
from typing import Any, Literal

from riemcl import Data, Dataset, UserError, listing

from ._events import annotated_events, select
from ._guards import MemoryBudget, import_extra, reading
from ._options import Band, Channels, Hertz, Seconds
from ._tagging import tagged_data
from ._trials import TrialFormat, good_eeg_channels, shared_channels
from .mne_files import MneFiles


class MoabbDataset(Dataset):
    """Any dataset of MOABB, which downloads it on first use; needs the `eeg` extra.

    `dataset` is its class name and `options` go to that class. `subjects` and `events` default to all.
    `tmin` and `tmax` count seconds from the start of the dataset's task interval. `band` is a [low, high]
    filter and `resample` a rate, in Hz. Each session of a subject is a domain; `groups` says whether
    subjects or sessions are held out together. `path` is for `riemcl predict`: it reads your own
    recordings instead, as the `mne` dataset does.
    """

    def __init__(
        self,
        *,
        dataset: str,
        subjects: list[int] | None = None,
        events: list[str | int] | None = None,
        tmin: Seconds = 0.0,
        tmax: Seconds | None = None,
        band: Band | None = None,
        resample: Hertz | None = None,
        channels: Channels | None = None,
        groups: Literal["subject", "session"] = "subject",
        options: dict[str, Any] | None = None,
        path: Path | None = None,
    ) -> None:
        self.dataset = dataset
        self.subjects = subjects
        self.events = events
        self.tmin = tmin
        self.tmax = tmax
        self.band = band
        self.resample = resample
        self.channels = channels
        self.groups = groups
        self.options = options
        self.path = path

    def read(self) -> Data:
        if self.path:
            return MneFiles(
                path=self.path,
                events=self.events,
                tmin=self.tmin,
                tmax=self.tmax,
                band=self.band,
                resample=self.resample,
                channels=self.channels,
            ).read()
        # MNE and MOABB print to standard output, which is kept for results.
        with import_extra("mne", "eeg").use_log_level("ERROR"), redirect_stdout(sys.stderr):
            return self._read(self._create())

    def _create(self) -> Any:
        catalogue = import_extra("moabb.datasets", "eeg")
        base = import_extra("moabb.datasets.base", "eeg").BaseDataset
        classes = {
            name: value
            for name, value in vars(catalogue).items()
            if isinstance(value, type) and issubclass(value, base)
        }
        if self.dataset not in classes:
            close = get_close_matches(self.dataset, classes, n=1)
            hint = (
                f"Did you mean '{close[0]}'?"
                if close
                else "Give the name of a class in moabb.datasets."
            )
            raise UserError(f"data.dataset: MOABB has no '{self.dataset}'. {hint}")
        with reading(f"{self.dataset} with data.options {self.options or {}}"):
            source = classes[self.dataset](**(self.options or {}))
        self._require_known("subjects", self.subjects, source.subject_list)
        self._require_known("events", self.events, source.event_id)
        return source

    def _require_known(self, option: str, asked: list[Any] | None, known: Any) -> None:
        names = [str(name) for name in known]
        if unknown := [name for name in asked or [] if str(name) not in names]:
            raise UserError(
                f"data.{option}: {self.dataset} has no {listing(unknown)}. It has {listing(names, 20)}."
            )

    def _read(self, source: Any) -> Data:
        tmax = float(source.interval[1] - source.interval[0]) if self.tmax is None else self.tmax
        budget = MemoryBudget("Set data.resample, or fewer data.subjects or data.channels.")
        sfreq, channels_of = self.resample, {}
        recordings, runs, names, tags = [], [], [], []
        # Runs are cut as they arrive, so that only one subject's raw recordings are in memory.
        for subject, session, run, raw in self._runs(source):
            if not (events := select(annotated_events(raw), self.events)):
                continue
            sfreq = sfreq or float(raw.info["sfreq"])
            channels_of[run] = self.channels or good_eeg_channels(raw)
            with reading(f"{self.dataset}, {run}"):
                trials = TrialFormat(channels_of[run], sfreq, self.band).cut(
                    raw, run, events, (self.tmin, tmax)
                )
            for index, trial in trials.items():
                budget.spend(trial.nbytes, self.dataset)
                recordings.append(trial)
                runs.append(run)
                names.append(f"{run}#{index}")
                group = subject if self.groups == "subject" else session
                tags.append({"label": events[index].name, "group": group, "domain": session})
        if not recordings:
            raise UserError(
                f"{self.dataset} gives no trials. Check data.events, data.tmin and data.tmax."
            )
        channels = shared_channels(channels_of)
        rows = {run: _positions(channels, own) for run, own in channels_of.items()}
        for index, run in enumerate(runs):
            recordings[index] = recordings[index][rows[run]]
        settled = {"channels": channels, "resample": sfreq, "tmax": tmax}
        return tagged_data(recordings, "channels_time", names, tags, settled, sfreq)

    def _runs(self, source: Any) -> Iterator[tuple[str, str, str, Any]]:
        """Names such as 3, 3/0 and 3/0/1, with the run. MOABB annotates each task interval."""
        for subject in dict.fromkeys(self.subjects or source.subject_list):
            with reading(f"subject {subject} of {self.dataset}"):
                sessions = source.get_data(subjects=[subject])[subject]
            for session, runs in sessions.items():
                for run, raw in runs.items():
                    yield str(subject), f"{subject}/{session}", f"{subject}/{session}/{run}", raw


def _positions(wanted: list[str], channels: list[str]) -> list[int]:
    folded = [channel.casefold() for channel in channels]
    return [folded.index(channel.casefold()) for channel in wanted]
