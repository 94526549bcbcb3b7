"""Descriptors, through the feed, against NumPy, SciPy and scikit-learn."""

import numpy as np
import pytest
from maths_helpers import assert_close, feed_of
from scipy.signal import butter, filtfilt
from sklearn.covariance import oas, shrunk_covariance

import riemcl

SIZE, RIDGE = 12, 1e-3
LENGTHS = [5, 40, 8, 14, 11, 100, 35]


def signals(lengths, channels=SIZE, seed=0):
    rng = np.random.default_rng(seed)
    return [
        3 + rng.normal(size=(length, channels)) * np.geomspace(0.1, 2, channels)
        for length in lengths
    ]


def assert_describes(recordings, expected, name, tolerance=1e-10, **options):
    ((x, _),) = feed_of(
        recordings, riemcl.create("descriptor", name, ridge=RIDGE, **options)
    ).inputs()
    for found, X in zip(x.dense(), expected, strict=True):
        assert_close(found, X + RIDGE * np.trace(X) / len(X) * np.eye(len(X)), tolerance)


@pytest.mark.parametrize("lengths", [LENGTHS, [2, 5, 9]], ids=["mixed", "low_rank"])
def test_covariance(lengths):
    sets = signals(lengths)
    assert_describes(sets, [np.cov(x.T) for x in sets], "covariance")
    assert_describes(sets, [x.T @ x / len(x) for x in sets], "covariance", center=False)
    assert_describes(
        sets, [shrunk_covariance(np.cov(x.T), 0.3) for x in sets], "covariance", shrinkage=0.3
    )
    assert_describes(
        sets,
        [oas(x, assume_centered=True)[0] for x in sets],
        "covariance",
        shrinkage="auto",
        center=False,
    )


def test_automatic_shrinkage_counts_the_degrees_of_freedom_left_after_centring():
    sets = signals(LENGTHS)
    # T − 1 orthonormal contrasts of T vectors are uncentred draws with the same scatter.
    contrasts = [np.linalg.svd(np.ones((1, len(x))))[2][1:] @ x for x in sets]
    assert_describes(
        sets, [oas(x, assume_centered=True)[0] for x in contrasts], "covariance", shrinkage="auto"
    )


def test_velocity():
    sets = signals(LENGTHS)
    assert_describes(
        sets, [np.cov(np.diff(x, axis=0).T) for x in sets], "covariance", velocity=True
    )


def test_filter_bank():
    sets, bands = signals([200, 260, 500], 3), [(8, 14), (20, 30)]
    filters = [butter(3, band, "bandpass", fs=100) for band in bands]
    expected = [np.cov(np.vstack([filtfilt(*one, x.T)[:, 25:] for one in filters])) for x in sets]
    assert_describes(
        sets, expected, "filter_bank", 1e-8, sfreq=100, bands=bands, order=3, skip=0.25
    )


@pytest.mark.parametrize("is_complex", [False, True])
@pytest.mark.parametrize("center", [False, True])
def test_delay_embedding(is_complex, center):
    sets = signals([13, 30, 34, 90], 2)
    if is_complex:
        sets = [
            x + 2j * y[:, ::-1]
            for x, y in zip(sets, signals([13, 30, 34, 90], 2, seed=1), strict=True)
        ]
    windows = [
        np.array([x[t : t + 7 : 2].T.ravel() for t in range(0, len(x) - 6, 3)]) for x in sets
    ]
    expected = [(np.cov(w.T) if center else w.T @ w.conj() / len(w)).real for w in windows]
    assert_describes(sets, expected, "delay_embedding", window=4, delay=2, hop=3, center=center)
