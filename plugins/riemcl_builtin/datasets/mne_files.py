"""EEG recordings in the formats that MNE reads."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from riemcl import Data, Dataset, UserError, listing, warn

from ._events import Event, epoch_events, raw_events, select
from ._files import Source, find_files, with_suffix
from ._guards import MemoryBudget, import_extra, reading
from ._options import Band, Channels, Events, Hertz, Seconds
from ._roles import Tags
from ._tagging import Tagger, tagged_data
from ._trials import TrialFormat, good_eeg_channels, shared_channels

_SUFFIXES = (".fif", ".fif.gz", ".edf", ".bdf", ".gdf", ".vhdr", ".set")
_ADVICE = "Give an epochs file or a raw recording, or lay several out as PATH/<subject>/<session>_raw.fif."
# MNE's names for its other files, and for the later parts of a split recording, which the first part reads.
_NOT_A_RECORDING = re.compile(
    r"([-_](eve|annot|ica|cov|ave|fwd|inv|trans|proj|src|bem|sol)|(raw|epo|eeg)-\d+"
    r"|_split-(?!0*1_)\d+_\w+)\.fif(\.gz)?$",
    re.IGNORECASE,
)


class MneFiles(Dataset):
    """EEG epochs, or raw recordings with events or annotations; needs the `eeg` extra.

    `events` lists the events to keep, or maps class names to them. A trial runs from `tmin` to `tmax`
    seconds after its event. `band` is a [low, high] filter and `resample` a rate, in Hz. `channels`
    defaults to the EEG channels that are good in every file. Each file is a domain and each top folder
    a group, unless `pattern` (such as "{subject}_{session}_raw.fif") or `table` (a CSV file) says otherwise.
    """

    def __init__(
        self,
        *,
        path: Path,
        events: Events | None = None,
        tmin: Seconds | None = None,
        tmax: Seconds | None = None,
        band: Band | None = None,
        resample: Hertz | None = None,
        channels: Channels | None = None,
        pattern: str | None = None,
        table: Path | None = None,
    ) -> None:
        self.path = Path(path)
        self.events = events
        self.tmin = tmin
        self.tmax = tmax
        self.band = band
        self.resample = resample
        self.channels = channels
        self.pattern = pattern
        self.table = Path(table) if table else None

    @classmethod
    def suits(cls, path: Path, files: Sequence[Path]) -> float:
        return bool(with_suffix(files, _SUFFIXES))

    def read(self) -> Data:
        found = find_files(self.path, _SUFFIXES, _ADVICE)
        sources = [source for source in found if not _NOT_A_RECORDING.search(source.name)]
        if not sources:
            raise UserError(
                f"data.path: found no raw recording or epochs at {self.path}. {_ADVICE}"
            )
        # MNE logs to standard output, which is kept for results.
        with import_extra("mne", "eeg").use_log_level("ERROR"):
            return self._read({source: _open(source.path) for source in sources})

    def _read(self, opened: dict[Source, Any]) -> Data:
        tagger = Tagger(list(opened), self.pattern, self.table, folder_role="group")
        channels = self.channels or shared_channels(
            {source.name: good_eeg_channels(recording) for source, recording in opened.items()}
        )
        sfreq = self.resample or _lowest_rate(opened)
        trial_format = TrialFormat(channels, sfreq, self.band)
        budget = MemoryBudget("Set data.resample, or fewer data.channels.")
        recordings, names, tags, windows = [], [], [], set()
        for source, recording in opened.items():
            with reading(source.path):
                events, window = self._plan(source, recording)
                trials = trial_format.cut(recording, source.name, events, window) if events else {}
            for index, trial in trials.items():
                budget.spend(trial.nbytes, source.path)
                recordings.append(trial)
                names.append(source.sample_name(index))
                tags.append(
                    {"label": events[index].name, "domain": source.name}
                    | tagger.tags(source, index)
                )
                windows.add(window)
        if not recordings:
            raise UserError(
                f"{self.path} gives no trials. Check data.events, data.tmin and data.tmax."
            )
        if not (self.pattern or self.table) or not any("group" in own for own in tags):
            _default_groups(names, tags)
        settled: dict[str, Any] = {"channels": channels, "resample": sfreq}
        if len(windows) == 1:
            settled["tmin"], settled["tmax"] = windows.pop()
        return tagged_data(recordings, "channels_time", names, tags, settled, sfreq)

    def _plan(self, source: Source, recording: Any) -> tuple[list[Event], tuple[float, float]]:
        """The events to cut at, and the window round each."""
        import mne

        if isinstance(recording, mne.BaseEpochs):
            found = epoch_events(recording)
            tmin = float(recording.times[0]) if self.tmin is None else self.tmin
            end = float(recording.times[-1] + 1 / recording.info["sfreq"])
            return self._wanted(source, found), (tmin, end if self.tmax is None else self.tmax)
        found = raw_events(recording, source.path, self.events)
        events = self._wanted(source, found)
        if found and not events:
            return [], (0.0, 0.0)
        tmin, tmax = (
            self.tmin or 0.0,
            _shared_duration(source, events) if self.tmax is None else self.tmax,
        )
        if tmax <= tmin:
            raise UserError(f"data.tmax ({tmax:g} s) must come after data.tmin ({tmin:g} s).")
        if not found:
            warn(f"{source.name} has no events, so it is cut into windows of {tmax - tmin:g} s.")
            count = int(recording.n_times / recording.info["sfreq"] / (tmax - tmin))
            events = [Event(index * (tmax - tmin) - tmin, "") for index in range(count)]
        return events, (tmin, tmax)

    def _wanted(self, source: Source, found: list[Event]) -> list[Event]:
        events = select(found, self.events)
        if found and not events:
            present = sorted({event.name for event in found})
            message = f"{source.name} has none of data.events. Its events: {listing(present, 12)}."
            if source.path == self.path:
                raise UserError(message)
            warn(message)
        return events


def _open(file: Path) -> Any:
    import mne

    with reading(file):
        if file.suffix.lower() == ".set":
            try:
                return mne.io.read_raw_eeglab(file)
            except TypeError:  # how MNE says that the file holds epochs
                return mne.read_epochs_eeglab(file)
        if file.suffix.lower() in (".fif", ".gz") and mne.what(file) == "epochs":
            return mne.read_epochs(file, preload=False)
        return mne.io.read_raw(file)


def _lowest_rate(opened: dict[Source, Any]) -> float:
    rates = sorted({float(recording.info["sfreq"]) for recording in opened.values()})
    if len(rates) > 1:
        warn(
            f"The recordings are sampled at {listing(rates, 8)} Hz, and are all resampled to {rates[0]:g} Hz."
        )
    return rates[0]


def _shared_duration(source: Source, events: list[Event]) -> float:
    durations = {round(event.duration, 3) for event in events}
    if len(durations) != 1 or min(durations) < 0.05:  # a marker may last one sample
        raise UserError(f"{source.name} is continuous: set data.tmax to a trial's end, in seconds.")
    return durations.pop()


def _default_groups(names: list[str], tags: list[Tags]) -> None:
    """Top folders, else files. One group alone could never be split, so then there are none."""
    files = [name.rpartition("#")[0] for name in names]
    folders = [own.pop("group", file) for own, file in zip(tags, files, strict=True)]
    groups = folders if len(set(folders)) > 1 else files
    if len(set(groups)) > 1:
        for own, group in zip(tags, groups, strict=True):
            own["group"] = group
