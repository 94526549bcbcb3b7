"""Whole trips on the data in RIEMCL_DATA."""

import csv
import json
from pathlib import Path

import numpy as np
import pytest
from scipy.signal import butter, sosfiltfilt

import riemcl

EVENTS = {"rest": 1, "13Hz": 2, "21Hz": 3, "17Hz": 4}


def fit(cli, data):
    Path("c.yaml").write_text(json.dumps({"data": data, "pretrain": {"epochs": 1}}))
    assert cli("fit", "c.yaml", "--out", "a")[0] == 0


@pytest.mark.parametrize(
    ("data", "part", "count", "label"),
    [
        ({"name": "image_sets", "path": "virus", "size": 20}, "virus/7", 5, "7"),
        (
            {"name": "matrices", "path": "fpha_mat", "invalid": "skip"},
            "fpha_mat/train/2/8.mat",
            1,
            "2",
        ),
        (
            {"name": "mne", "path": "ssvep_fif", "events": EVENTS, "tmax": 5, "resample": 128},
            "ssvep_fif",
            32,
            "rest",
        ),
    ],
)
@pytest.mark.slow
def test_fit_then_predict(cli, real_data, data, part, count, label):
    fit(cli, data | {"path": str(real_data / data["path"])})
    rows = list(csv.DictReader(cli("predict", "a/model", real_data / part)[1].splitlines()))
    assert (len(rows), rows[0]["predicted"]) == (count, label)


@pytest.mark.parametrize(
    ("data", "count"),
    [
        ({"name": "matrices", "path": "eth80_cells_v73.mat", "layout": "channels_time"}, 80),
        ({"name": "videos", "path": "videos", "size": 20, "max_frames": 40, "color": False}, 3),
    ],
)
@pytest.mark.slow
def test_fit_without_labels_then_embed(cli, real_data, data, count):
    fit(cli, data | {"path": str(real_data / data["path"])})
    assert cli("embed", "a/model", real_data / data["path"], "--out", "e.npz")[0] == 0
    assert len(np.unique(np.load("e.npz")["features"].round(6), axis=0)) == count


@pytest.mark.slow
def test_a_model_of_eleven_subjects_adapts_to_the_twelfth(real_data):
    arrays = dict(np.load(real_data / "ssvep.npz"))
    known = arrays["groups"] != arrays["groups"][-1]
    np.savez("eleven.npz", **{key: arrays[key][known] for key in ("X", "y", "groups", "domains")})
    session = arrays["domains"] == arrays["domains"][-1]
    model = riemcl.fit("ssvep", ["data.path=eleven.npz", "pretrain.epochs=1"], "a").model
    model.adapt(arrays["X"][session], domain="twelfth").save("adapted")
    adapted = riemcl.load("adapted")
    assert (
        np.mean([adapted.predict(x[None])[0] for x in arrays["X"][session]] == arrays["y"][session])
        > 0.5
    )


@pytest.mark.parametrize(
    ("file", "tangent", "mdm"), [("fpha.npz", 0.892, 0.491), ("hdm05_11.npz", 0.990, 0.899)]
)
@pytest.mark.slow
def test_the_baselines_agree_with_pyriemanns_scores(real_data, file, tangent, mdm):
    data = {"name": "arrays", "path": str(real_data / file), "invalid": "skip"}
    config = {
        "data": data,
        "encoder": "spdnet",
        "pretrain": None,
        "train": {"epochs": 0},
        "baselines": ["tangent", "mdm"],
    }
    scores = riemcl.run(config, out="a").scores
    assert [scores[name]["accuracy"]["mean"] for name in ("tangent", "mdm")] == pytest.approx(
        [tangent, mdm], abs=0.0101
    )


@pytest.mark.slow
def test_the_baselines_agree_with_pyriemanns_scores_on_ssvep(real_data):
    """The reference adds the ridge before it recentres, so its matrices are made here."""
    arrays = dict(np.load(real_data / "ssvep.npz"))
    filters = [
        butter(4, [hertz - 0.5, hertz + 0.5], "bandpass", fs=128, output="sos")
        for hertz in (13, 17, 21)
    ]
    X = np.array(
        [
            np.cov(x)
            for x in np.concatenate([sosfiltfilt(sos, arrays["X"]) for sos in filters], 1)[
                ..., 128:
            ]
        ]
    )
    X += 1e-3 * np.trace(X, axis1=1, axis2=2)[:, None, None] / 24 * np.eye(24)
    np.savez("m.npz", X=X, **{key: arrays[key] for key in ("y", "groups", "domains")})
    config = {
        "data": {"name": "arrays", "path": "m.npz"},
        "recenter": True,
        "encoder": "spdnet",
        "pretrain": None,
    }
    scores = riemcl.run(config, ["train.epochs=0", "baselines=[tangent, mdm]"], "a").scores
    means = [scores[name]["accuracy"]["mean"] for name in ("tangent", "mdm")]
    assert means == pytest.approx([0.623, 0.724], abs=0.01)
