"""Published data, found through RIEMCL_DATA."""

import os
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from scipy.io import savemat

from riemcl_builtin.datasets import Arrays, ImageSets, Matrices, MneFiles, Videos

DATA = Path(os.environ.get("RIEMCL_DATA", ""))
pytestmark = [
    pytest.mark.skipif(not os.environ.get("RIEMCL_DATA"), reason="RIEMCL_DATA is not set"),
    pytest.mark.filterwarnings("error::riemcl.DataWarning"),
]


@pytest.mark.parametrize(
    ("file", "layout", "settled", "count", "classes"),
    [
        ("eth80.npz", None, "frames", 80, 8),
        ("fpha.npz", None, "spd", 1175, 45),
        ("hdm05_11.npz", None, "time_channels", 287, 11),
        ("ssvep.npz", "channels_time", "channels_time", 864, 4),
    ],
)
def test_archives(file, layout, settled, count, classes):
    data = Arrays(path=DATA / file, layout=layout).read()
    assert (data.layout, len(data.recordings), len(set(data.labels))) == (settled, count, classes)


def test_virus():
    data = ImageSets(path=DATA / "virus", size=20).read()
    assert np.shape(data.recordings) == (75, 20, 20, 20)
    assert Counter(data.labels) == {str(label): 5 for label in range(1, 16)}


def test_fpha_folders():
    data = Matrices(path=DATA / "fpha_mat").read()
    assert np.shape(data.recordings) == (75, 63, 63) and len(set(data.labels)) == 3
    assert data.is_train == [name.startswith("train/") for name in data.names]


def test_eth80_cells():
    data = Matrices(path=DATA / "eth80_cells_v73.mat", layout="channels_time").read()
    assert np.shape(data.recordings) == (80, 400, 41)
    assert (data.labels, data.is_train) == (None, [True] * 40 + [False] * 40)


def test_ssvep_recording(tmp_path, monkeypatch):
    monkeypatch.setenv("_MNE_FAKE_HOME_DIR", str(tmp_path))
    pytest.importorskip("mne")
    events = {"rest": 1, "13Hz": 2, "21Hz": 3, "17Hz": 4}
    data = MneFiles(path=DATA / "ssvep_fif", events=events, tmax=5, resample=128).read()
    assert np.shape(data.recordings) == (32, 8, 640)
    archive = np.load(DATA / "ssvep.npz")
    session = archive["domains"] == "01-2012.07.06-19.02.16"
    assert data.labels == archive["y"][session].tolist()
    assert np.corrcoef(np.ravel(data.recordings), archive["X"][session].ravel())[0, 1] > 0.98


def test_videos():
    pytest.importorskip("av")
    data = Videos(path=DATA / "videos", size=20, stride=2, max_frames=5).read()
    assert (np.shape(data.recordings), data.labels) == ((3, 5, 20, 20, 3), None)
    assert all(0.05 < frames.mean() < 0.95 for frames in data.recordings)


def test_ytc_names(tmp_path):
    from riemcl_builtin.datasets._files import Source
    from riemcl_builtin.datasets._tagging import Tagger

    sources = [
        Source(tmp_path / n, n) for n in (DATA / "listings/ytc_filenames.txt").read_text().split()
    ]
    tagger = Tagger(sources, "{index}_{video}_{clip}_{label}.avi", None)
    counts = Counter(tagger.tags(source)["label"] for source in sources)
    assert (counts.total(), len(counts), counts["al_gore"]) == (1910, 47, 64)


@pytest.mark.slow
def test_afew_index(tmp_path):
    from pymatreader import read_mat

    index = read_mat(DATA / "listings/spddb_afew_train_spd400_int_histeq.mat")["spd_train"]["spd"]
    names = [name.replace("\\", "/") for name in index["name"]]
    for name in names:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        savemat(tmp_path / name, {"Y1": np.eye(2)})
    data = Matrices(path=tmp_path, key="Y1").read()
    expected = {
        (n, str(y), part == 1)
        for n, y, part in zip(names, index["label"], index["set"], strict=True)
    }
    assert set(zip(data.names, data.labels, data.is_train, strict=True)) == expected
    assert Counter(data.is_train) == {True: 1747, False: 371}
