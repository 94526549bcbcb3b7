"""Gaps, fill values, dead channels, constant samples and mixed units, through `auto`'s short form."""

import numpy as np
import pytest

import riemcl
from riemcl import Data, DataWarning, UserError
from riemcl.data.samples import check_data

pytestmark = pytest.mark.filterwarnings("ignore::riemcl.DataWarning")
LIGHT = {"branches": "light", "explain": False}


def trials(count=60, channels=4, length=64, gain=2.0, seed=0):
    y = np.arange(count) % 2
    X = np.random.default_rng(seed).standard_normal((count, channels, length))
    X[np.arange(count), y] *= gain
    return X, y


def run(X, y, *overrides, out="run", **arrays):
    np.savez("data.npz", X=X, y=y, **arrays)
    return riemcl.run(LIGHT | {"data": {"path": "data.npz"}}, overrides, out)


def fit(X, y):
    return riemcl.SPDClassifier(LIGHT).fit(X, y).model_


def accuracy(result, method="model"):
    return result.scores[method]["accuracy"]["mean"]


@pytest.mark.parametrize("missing", [np.nan, np.inf, 9.97e36, -1e20, -(2.0**31), -9999, 32767])
def test_a_gap_becomes_a_straight_line_and_the_callers_array_stays(missing):
    X, _ = trials(5)
    expected = X[3].T.copy()
    expected[9:14, 1] = np.linspace(expected[9, 1], expected[13, 1], 5)
    X[3, 1, 10:13] = missing
    np.testing.assert_allclose(check_data(Data(X, "channels_time")).recording(3), expected)
    np.testing.assert_array_equal(X[3, 1, 10:13], missing)


def test_large_values_that_are_the_signal_stay():
    X = 1e18 * trials(5)[0]
    X[:, 0, :50] = 0
    X[:, 1] = (1e-18 * X[:, 1] * 2e4).clip(-32768, 32767)
    np.testing.assert_array_equal(check_data(Data(X, "channels_time")).recording(2), X[2].T)


def test_padding_is_cut_off_and_a_signal_that_is_mostly_missing_is_named():
    X, _ = trials(5)
    X[1, :, 40:] = np.nan
    assert check_data(Data(X, "channels_time")).lengths.tolist() == [64, 40, 64, 64, 64]
    X[2, :, 20:] = np.nan
    with pytest.raises(UserError, match="sample 2 holds NaN or inf in most"):
        check_data(Data(X, "channels_time"))


@pytest.mark.slow
def test_gaps_fill_values_and_a_constant_sample_are_all_scored():
    X, y = trials()
    X[::5, 2, 30:33], X[37, 0, 5:8], X[17], X[18] = np.nan, 9.97e36, 0.5, 0
    result = run(X, y, "protocol.folds=2", "data.sfreq=100")
    assert sum(fold["test"] for fold in result["folds"]) == 60
    assert accuracy(result) >= 0.9 and accuracy(result, "tangent") >= 0.85


def test_one_spike_in_training_does_not_silence_its_channel():
    (X, y), (new, labels) = trials(40, gain=1.4), trials(200, gain=1.4, seed=1)
    X[7, 1, 3:6] = 1.1e4
    assert np.mean(fit(X, y).predict(new) == labels) >= 0.95


def test_a_model_answers_for_odd_samples_alike_alone_and_in_a_batch():
    model, (X, y) = fit(*trials()), trials(10, seed=1)
    X[0, 0, 5:8], X[1, 3], X[2, 2], X[3, 0, 9], X[9] = 1e20, 7, np.nan, 1e8, 0.5
    together = model.predict_proba(X)
    alone = np.concatenate([model.predict_proba(x[None]) for x in X])
    np.testing.assert_allclose(alone, together, atol=1e-3)
    assert (together.argmax(1) == y)[[0, 1, 2, 4, 5, 6, 7, 8]].all()
    assert np.isfinite(model.distance(X)).all()
    with pytest.raises(UserError, match="sample 0 has a scale of"):
        model.predict(1e25 * X[4:5])


@pytest.mark.slow
@pytest.mark.parametrize("as_matrices", [False, True])
def test_a_dead_channel_does_not_tell_the_label(as_matrices):
    X, groups = trials(144, 6, gain=1)[0], np.arange(144) // 6
    X[(groups % 2 == 1) & (groups < 20), 5] = 0
    result = run(X @ X.mT if as_matrices else X, groups % 2, "protocol.folds=3", groups=groups)
    assert max(accuracy(result, method) for method in result.scores) <= 0.65
    assert any("channel 5 is left out" in text for text in result["warnings"])


def test_a_channel_that_is_dead_at_random_still_serves():
    X, y = trials(gain=1)
    X[y == 1, 3] *= 2.5
    X[:12, 3] = 4.2
    new = trials(gain=1, seed=1)[0]
    new[y == 1, 3] *= 2.5
    assert np.mean(fit(X, y).predict(new) == y) >= 0.9


def test_a_switch_that_rests_is_evidence():
    X, y = trials(gain=1)
    X[:, 3] = (y[:, None] == 1) & (np.arange(64) > np.arange(10, 40).repeat(2)[:, None])
    assert (fit(X[:40], y[:40]).predict(X[40:]) == y[40:]).all()


def test_a_dead_channel_is_filled_as_a_gaussian_would_have_it():
    rng = np.random.default_rng(0)
    mixing = np.eye(5) + 0.5 * rng.standard_normal((5, 5))
    X, true = mixing @ rng.standard_normal((40, 5, 4000)), mixing @ mixing.T
    plain = {"descriptor": "covariance", "pretrain": None}
    own = riemcl.SPDClassifier(plain).fit(X, np.arange(40) % 2).model_.conditioning
    x = own.spread.new_tensor(X[:1].mT.copy())
    x[..., [1, 3]] = 0
    dead = own.dead(x.std(1))
    assert dead.tolist() == [[False, True, False, True, False]]
    for found in (own.signals(x, dead)[0].T.cov(), own.matrices(x.mT @ x / 4000, dead)[0]):
        assert np.abs(found.numpy() - true).max() < 0.15 * true.max()


@pytest.mark.slow
@pytest.mark.parametrize("as_matrices", [False, True])
def test_one_sensors_unit_does_not_matter(as_matrices):
    X, y = trials(160, 6, gain=1.4)
    X[:, 3:] *= 1e6
    X = X @ X.mT if as_matrices else X
    result = run(X, y, is_train=np.arange(160) < 60)
    assert min(accuracy(result), accuracy(result, "tangent")) >= 0.93
    assert np.mean(riemcl.load("run/folds/0/model").predict(X[60:]) == y[60:]) == accuracy(result)


def test_a_file_in_an_unstated_other_unit_is_refused_and_an_array_is_answered():
    X, y = trials()
    X[0] *= 1e-3  # so that 1e-4 is no more than 100 times outside of the range
    model = fit(X, y)
    np.savez("volts.npz", X=1e-6 * X)
    with pytest.raises(UserError, match=r"scale of 1\.\d+e-06.*scale of 1\.\d+"):
        model.predict("volts.npz")
    with pytest.warns(DataWarning, match="Are the units the same"):
        assert len(model.predict(1e-6 * X)) == 60
    np.savez("quiet.npz", X=1e-4 * X)
    assert len(model.predict("quiet.npz")) == 60
