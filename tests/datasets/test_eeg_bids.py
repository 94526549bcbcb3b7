"""BIDS roots, against mne-bids."""

import shutil

import numpy as np
import pytest
from eeg_helpers import (
    CHANNELS,
    LABELS,
    ONSETS,
    assert_same,
    epochs_of,
    mne,  # noqa: F401
    noise,
    read,
)

from riemcl import UserError
from riemcl_builtin.datasets import MneFiles


@pytest.fixture
def write(tmp_path):
    mne_bids = pytest.importorskip("mne_bids")

    def write(raw, subject="01", **entities):
        entities = {"task": "a", "datatype": "eeg"} | entities
        path = mne_bids.BIDSPath(root=tmp_path, subject=subject, **entities)
        return mne_bids.write_raw_bids(raw, path, format="EDF", allow_preload=True)

    return write


def test_channels_tsv_gives_types_and_bad_channels(tmp_path, write):
    from mne_bids import read_raw_bids

    raw = noise([*CHANNELS, "X1", "X2"], ["eeg"] * 4 + ["eog", "ecg"])
    raw.info["bads"] = ["Cz"]
    path = write(raw)
    expected = epochs_of(read_raw_bids(path).pick("eeg", exclude="bads"), 0, 1)
    for place in (tmp_path, path.fpath.parent, path.fpath):
        data, warned = read(place, tmax=1)
        assert (data.channels, data.labels, warned) == (["C3", "C4", "Pz"], LABELS, "")
        assert_same(data, expected.get_data())
    assert data.notes["channels dropped"] == "Cz (bad); X1 (eog); X2 (ecg)"


@pytest.mark.parametrize("datatype", ["eeg", "ieeg"])
@pytest.mark.parametrize(
    ("kinds", "more", "count"),
    [
        (["n/a"] * 8, "", 8),
        (LABELS, "n/a\t0\tleft\t1\n", 8),
        (LABELS, "5.5\t1\tBAD_blink\t9\n", 7),
        (LABELS, "26\t0\tn/a\t9\n", 8),
        (["stimulus"] * 8, "", 8),
    ],
)
def test_events_are_those_of_mne_bids(tmp_path, write, datatype, kinds, more, count):
    from mne_bids import read_raw_bids

    path = write(noise(types="eeg" if datatype == "eeg" else "ecog"), datatype=datatype)
    rows = [f"{t}\t0\t{k}\t{v}\n" for t, k, v in zip(ONSETS, kinds, [1, 2] * 4, strict=True)]
    table = path.copy().update(suffix="events", extension=".tsv").fpath
    table.write_text("onset\tduration\ttrial_type\tvalue\n" + "".join(rows) + more)
    expected = epochs_of(read_raw_bids(path), 0, 1)
    names = {code: name for name, code in expected.event_id.items()}
    data, _ = read(tmp_path, tmax=1)
    assert data.labels == [names[code] for code in expected.events[:, 2]]
    assert len(data.labels) == count
    assert_same(data, expected.get_data())
    assert read(tmp_path, tmax=1, events={"one": 1})[0].labels == ["one"] * 4


def test_derivatives_and_sourcedata_are_left_out(tmp_path, write):
    for subject in ("01", "02"):
        write(noise(), subject)
    shutil.copytree(tmp_path / "sub-01", tmp_path / "derivatives/clean/sub-01")
    (tmp_path / "sourcedata").mkdir()
    noise().save(tmp_path / "sourcedata/first_raw.fif")
    data, _ = read(tmp_path, tmax=1)
    assert data.groups == ["sub-01"] * 8 + ["sub-02"] * 8
    assert "sourcedata/first_raw.fif" in data.notes["files left out"]
    assert read(tmp_path / "derivatives/clean", tmax=1)[0].labels == LABELS
    assert MneFiles.suits(tmp_path, [tmp_path / "README"]) == 1
    assert MneFiles.suits(tmp_path / "README", [tmp_path / "README"]) == 0


def test_entities_and_participants_give_label_group_and_domain(tmp_path, write):
    for subject, session, task in ("11a", "12b", "21a", "31a"):
        write(noise(), subject, session=session, task=task)
    (tmp_path / "participants.tsv").write_text(
        "participant_id\tage\tGroup\tsite\nsub-1\t20.5\tAD\tx\nsub-2\t31\tHC\tx\nsub-3\tn/a\tn/a\ty\n"
    )
    data, _ = read(tmp_path, window=30, label="task")
    assert (data.labels, data.groups) == (list("abaa"), ["sub-1", "sub-1", "sub-2", "sub-3"])
    assert data.domains == ["sub-1/ses-1", "sub-1/ses-2", "sub-2/ses-1", "sub-3/ses-1"]
    data, _ = read(tmp_path, window=30, label="group", group="site", domain="subject", tasks=["a"])
    assert (data.labels, data.groups) == (["AD", "HC", ""], ["x", "x", "y"])
    assert data.domains == ["sub-1", "sub-2", "sub-3"]
    ages = read(tmp_path, window=30, label="age")[0].labels
    np.testing.assert_array_equal(ages, [20.5, 20.5, 31, np.nan])
    with pytest.raises(UserError, match=r"no field 'mmse'\. It has .*site"):
        read(tmp_path, window=30, label="mmse")
