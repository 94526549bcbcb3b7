"""The events of an EEG recording, and which of them are trials."""

import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from ._csv import read_rows, to_number
from ._files import compose_accents
from ._options import Events
from ._table import column_names

_EVENT_FILE_ENDINGS = ("-eve.fif", "_eve.fif", "-eve.txt", ".eve", "_events.tsv")
_NOT_A_TRIAL = re.compile(r"bad|edge|boundary|new segment", re.IGNORECASE)


@dataclass(frozen=True)
class Event:
    """`onset` is in seconds from the first sample, or an index among epochs."""

    onset: float
    name: str
    code: str = ""
    duration: float = 0.0


def select(events: list[Event], wanted: Events | None) -> list[Event]:
    """The wanted events, under their class names."""
    if not wanted:
        return events
    pairs = wanted.items() if isinstance(wanted, dict) else zip(wanted, wanted, strict=True)
    classes = {compose_accents(str(marker)): str(label) for label, marker in pairs}
    return [
        replace(event, name=label)
        for event in events
        if (label := classes.get(compose_accents(event.name), classes.get(event.code))) is not None
    ]


def epoch_events(epochs: Any) -> list[Event]:
    names = {code: name for name, code in epochs.event_id.items()}
    return [Event(index, names[code], str(code)) for index, code in enumerate(epochs.events[:, 2])]


def annotated_events(raw: Any) -> list[Event]:
    return [
        Event(
            note["onset"] - raw.first_time,
            str(note["description"]),
            duration=float(note["duration"]),
        )
        for note in raw.annotations
        if not _NOT_A_TRIAL.match(note["description"])
    ]


def raw_events(raw: Any, file: Path, wanted: Events | None) -> list[Event]:
    """From an events file beside the recording, else its annotations, else its trigger channel."""
    import mne

    if beside := _events_file(file):
        is_bids = beside.suffix.lower() == ".tsv"
        return _bids_events(beside) if is_bids else _coded_events(mne.read_events(beside), raw)
    events = annotated_events(raw)
    if not select(events, wanted) and "stim" in raw.get_channel_types():
        return _coded_events(mne.find_events(raw, shortest_event=1), raw) or events
    return events


def _events_file(recording: Path) -> Path | None:
    stem = re.sub(r"\.[^.]+(\.gz)?$", "", recording.name.lower())
    siblings = {path.name.lower(): path for path in recording.parent.iterdir()}
    for base in (stem, re.sub(r"[-_](raw|eeg)$", "", stem)):
        for ending in _EVENT_FILE_ENDINGS:
            if base + ending in siblings:
                return siblings[base + ending]
    return None


def _coded_events(table: Any, raw: Any) -> list[Event]:
    return [
        Event((sample - raw.first_samp) / raw.info["sfreq"], str(code)) for sample, _, code in table
    ]


def _bids_events(path: Path) -> list[Event]:
    rows = read_rows(path)
    events = []
    for row in rows[1:]:
        cells = dict(zip(column_names(rows[0]), row.cells, strict=False))
        onset, code = to_number(cells.get("onset", "")), cells.get("value", "")
        if onset is None:
            raise row.error("an event needs its onset, in seconds.")
        name = cells.get("trial_type", code)
        if not _NOT_A_TRIAL.match(name):
            events.append(Event(onset, name, code, to_number(cells.get("duration", "")) or 0.0))
    return events
