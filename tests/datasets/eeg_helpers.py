"""Generated recordings for the tests of the `mne` and `moabb` datasets."""

import os
import socket
import tempfile

import numpy as np
import pytest

from riemcl.errors import collected_warnings
from riemcl_builtin.datasets import MneFiles

RATE = 128
ONSETS = np.arange(2, 24, 3)
LABELS = ["left", "right"] * 4
CHANNELS = ["C3", "Cz", "C4", "Pz"]


@pytest.fixture(autouse=True)
def mne(tmp_path_factory, monkeypatch):
    """MNE, with a scratch home and no network."""
    home = str(tmp_path_factory.mktemp("home"))
    monkeypatch.setattr(
        os, "environ", os.environ | {"HOME": home, "_MNE_FAKE_HOME_DIR": home, "MNE_DATA": home}
    )
    monkeypatch.setattr(tempfile, "tempdir", home)
    monkeypatch.setattr(socket.socket, "connect", lambda *_: pytest.fail("opened a connection"))
    module = pytest.importorskip("mne")
    with module.use_log_level("ERROR"):
        yield module


def noise(channels=CHANNELS, types="eeg", labels=LABELS, duration=0, seed=0):
    """Thirty seconds of noise of 10 µV, with an annotation at each of ONSETS."""
    import mne

    values = 1e-5 * np.random.default_rng(seed).standard_normal((len(channels), 30 * RATE))
    raw = mne.io.RawArray(values, mne.create_info(list(channels), RATE, types))
    return raw.set_annotations(mne.Annotations(ONSETS[: len(labels)], duration, list(labels)))


def epochs_of(raw, tmin, tmax, baseline=None, **options):
    """MNE's own epochs, without the end point."""
    import mne

    events, ids = mne.events_from_annotations(raw)
    return mne.Epochs(raw, events, ids, tmin, tmax - 1 / RATE, baseline, preload=True, **options)


def read(path, **options):
    """The data, and the warnings as one text."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("warnings.showwarning", lambda *_: None)
        with collected_warnings() as messages:
            return MneFiles(path=path, **options).read(), "\n".join(messages)


def assert_same(data, expected):
    assert np.shape(data.recordings) == expected.shape
    np.testing.assert_allclose(data.recordings, expected, atol=1e-6 * np.abs(expected).max())


def write_eeglab(path, values, xmin=0.0, **fields):
    """`values` are (C, T) or (C, T, epochs), in volts; `fields` are lists of dicts."""
    from scipy.io import savemat

    def structs(rows):
        array = np.empty(len(rows), [(key, object) for key in rows[0]])
        for index, row in enumerate(rows):
            array[index] = tuple(row.values())
        return array

    fields["chanlocs"] = [{"labels": name} for name in CHANNELS]
    count = values.shape[1]
    eeg = {
        "data": values * 1e6,
        "nbchan": len(values),
        "pnts": count,
        "trials": values.shape[2] if values.ndim == 3 else 1,
        "srate": float(RATE),
        "xmin": xmin,
        "xmax": xmin + (count - 1) / RATE,
    }
    savemat(path, {"EEG": eeg | {key: structs(rows) for key, rows in fields.items()}})
