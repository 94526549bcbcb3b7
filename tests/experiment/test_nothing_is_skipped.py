"""Evidence is found at any frequency, and on the weakest axes of many channels."""

import numpy as np
import pytest
import torch
from scipy.signal import butter, sosfiltfilt

import riemcl


def accuracies(config, X, y, train, *overrides):
    np.savez("data.npz", X=X, y=y, is_train=np.arange(len(y)) < train)
    settings = ["data.path=data.npz", "data.layout=channels_time", "baselines=[tangent]"]
    scores = riemcl.run(config, [*settings, "explain=false", *overrides], out="run").scores
    return scores["model"]["accuracy"]["mean"], scores["tangent"]["accuracy"]["mean"]


@pytest.fixture(autouse=True)
def _no_report(monkeypatch):
    monkeypatch.setattr("riemcl.report.write_report", lambda folders, out: None)


@pytest.mark.slow
@pytest.mark.parametrize(("hertz", "drift"), [(70, 0), (2, 0), (10, 300)])
def test_the_default_bands_find_a_tone_anywhere_and_beside_a_drift(hertz, drift):
    rng, y, time = np.random.default_rng(0), np.arange(120) % 2, np.arange(250) / 250
    X = rng.standard_normal((120, 4, 250)) + drift * rng.standard_normal((120, 4, 1)) * time
    X[1::2, :2] += 0.8 * np.sin(2 * np.pi * (hertz * time + rng.random((60, 1, 1))))
    assert min(accuracies("eeg", X, y, 80, "data.sfreq=250", "pretrain.epochs=2")) >= 0.9


def test_the_outer_bands_are_a_low_pass_and_a_high_pass_of_limited_power():
    x = np.random.default_rng(0).standard_normal((2, 200)).cumsum(1)
    bands = [[0, 4], [4, 30], [30, 50]]
    bank = riemcl.create("descriptor", "filter_bank", sfreq=100, order=2, bands=bands, core=[4, 30])
    designs = [(4, 4, "lowpass"), (2, (4, 30), "bandpass"), (4, 30, "highpass")]
    low, middle, high = (sosfiltfilt(butter(*one, fs=100, output="sos"), x) for one in designs)
    limit = 10 * middle.var(1).mean()
    low, high = (band / np.sqrt(1 + band.var(1).mean() / limit) for band in (low, high))
    found = bank.prepare(torch.from_numpy(x.T[None]))[0].T
    assert np.allclose(found, np.vstack([low, middle, high]))


@pytest.mark.slow
def test_auto_finds_the_weakest_sources_of_many_channels():
    rng, y = np.random.default_rng(0), np.arange(80) % 2
    sources = rng.standard_normal((80, 160, 128))
    sources[:, 144:] *= np.where(y, 0.45, 0.3)[:, None, None]
    X = np.linalg.qr(rng.standard_normal((160, 160))).Q @ sources
    np.savez("data.npz", X=X[:40], y=y[:40])
    model = riemcl.fit("auto", ["data.path=data.npz", "data.layout=channels_time"], out="fit").model
    assert (model.predict(X[40:]) == y[40:]).mean() >= 0.9
