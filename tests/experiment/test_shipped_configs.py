"""Each paper's config on generated data in the real layout, and the quickstart's promise."""

from pathlib import Path

import av
import numpy as np
import pytest
from PIL import Image
from scipy.io import savemat

import riemcl

RNG = np.random.RandomState()
SHORT = ["pretrain.epochs=1", "baselines=[untrained]"]


@pytest.fixture(autouse=True)
def _same_data_in_any_order():
    RNG.seed(0)


def new(path):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    return path


def frames(label, count=5):
    """Each class flickers in a pattern of its own."""
    pattern = (
        np.random.default_rng(label).uniform(-1, 1, (4 + 12 * label,) * 2).repeat(8 - 6 * label, 0)
    )
    pattern = pattern.repeat(8 - 6 * label, 1)
    return (
        128 + RNG.uniform(-100, 100, (count, 1, 1)) * pattern + RNG.uniform(-2, 2, (count, 32, 32))
    ).astype(np.uint8)


def covariance(label, size):
    return np.cov(
        RNG.standard_normal((size, 60)) * np.where(np.arange(size) % 2 == label, 5, 1)[:, None]
    )


def accuracy(config, *overrides):
    return riemcl.run(config, ["data.path=data", *overrides], "a").scores["model"]["accuracy"][
        "mean"
    ]


@pytest.mark.parametrize("config", ["symcl_ytc", "symcl_virus", "symcl_plus_virus", "images"])
@pytest.mark.slow
def test_image_folders(config):
    for label, clip in np.ndindex(2, 9):
        for n, frame in enumerate(frames(label)):
            Image.fromarray(frame).save(new(f"data/person{label}/clip{clip}/{n}.png"))
    overrides = ["protocol.folds=2"] if config == "images" else [*SHORT, "protocol.repeats=1"]
    assert accuracy(config, *overrides, "baselines=[]") > 0.7


@pytest.mark.slow
def test_mdsd():
    for label, clip in np.ndindex(2, 10):
        with av.open(new(f"data/scene{label}/{clip}.avi"), "w") as video:
            stream = video.add_stream("ffv1", rate=25, width=32, height=32, pix_fmt="gray")
            for frame in frames(label):
                video.mux(stream.encode(av.VideoFrame.from_ndarray(frame, format="gray")))
            video.mux(stream.encode())
    assert accuracy("symcl_mdsd", *SHORT, "protocol.repeats=1") > 0.7


@pytest.mark.slow
def test_afew():
    for part, label, n in np.ndindex(2, 2, 3):
        savemat(
            new(f"data/{('train', 'val')[part]}/{label + 1}/{n}_1.mat"),
            {"Y1": (1 + label) * covariance(label, 400)},
        )
    assert accuracy("symcl_afew", *SHORT) > 0.7


@pytest.mark.slow
def test_hdm05():
    for label, n in np.ndindex(2, 10):
        np.save(new(f"data/{10 * label + n}_60_{label}.npy"), covariance(label, 93))
    assert accuracy("spdmlr_hdm05", "train.epochs=10", "protocol.repeats=1") > 0.7


@pytest.mark.slow
def test_radar():
    for label, n in np.ndindex(3, 10):
        tone = np.exp(1j * ((0.4 + label) * np.arange(400) + RNG.rand()))
        np.save(
            new(f"data/signal_{n}_{label}.npy"),
            tone + RNG.standard_normal(400) + 1j * RNG.standard_normal(400),
        )
    assert (
        accuracy(
            "spdmlr_radar", "train.epochs=20", "protocol={name: per_class, train: 6, repeats: 1}"
        )
        > 0.7
    )


@pytest.mark.slow
def test_hinss2021_on_moabbs_fake_dataset(tmp_path, monkeypatch):
    monkeypatch.setenv("MNE_DATA", str(tmp_path))
    monkeypatch.setenv("_MNE_FAKE_HOME_DIR", str(tmp_path))
    options = "{n_subjects: 2, n_sessions: 2, n_runs: 1, event_list: [easy, medium, diff]}"
    overrides = [
        "data.dataset=FakeDataset",
        f"data.options={options}",
        "train.epochs=1",
        "baselines=[]",
    ]
    result = riemcl.run("spdmlr_hinss2021", overrides, "a")
    assert (result["classes"], len(result["folds"]), result["transductive"]) == (
        ["diff", "easy", "medium"],
        2,
        True,
    )


@pytest.mark.parametrize("name", ["eeg", "ssvep", "motion", "matrices"])
@pytest.mark.slow
def test_recipes_run_on_other_data(name, config_for):
    y, time = np.arange(36) % 3, np.arange(256) / 128
    X = RNG.standard_normal((36, 3, 256))
    X[np.arange(36), y] += 2 * np.sin(2 * np.pi * 17 * time)
    data = (
        config_for(X @ X.mT, y, "spd")
        if name == "matrices"
        else config_for(X, y, domains=np.arange(36) // 12)
    )
    settings = [f"data.{key}={value}" for key, value in data["data"].items()]
    assert accuracy(name, *settings, "data.sfreq=128", *([] if name == "matrices" else SHORT)) > 0.9


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(5))
def test_the_quickstart_beats_its_untrained_twin(seed):
    scores = riemcl.run("quickstart", [f"seed={seed}", "baselines=[untrained]"], "a").scores
    assert scores["model"]["accuracy"]["mean"] > scores["untrained"]["accuracy"]["mean"]
