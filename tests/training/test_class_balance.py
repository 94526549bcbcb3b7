"""Rare classes, lone samples, slips among numbers and labels at chance, under the ridge solver."""

import numpy as np
import pytest

import riemcl
from riemcl.experiment.fit.fitting import fit_model
from riemcl.experiment.plan.completing import prepare
from riemcl.job import Job


def signals(y, gains, seed=0):
    """Noise whose first channels have these gains (N, channels)."""
    X = np.random.default_rng(seed).standard_normal((len(y), 4, 64))
    X[:, : gains.shape[1]] *= gains[:, :, None]
    return X


def a_tenth_rare(count, seed):
    y = (np.arange(count) % 10 == 0).astype(int)
    return signals(y, 1 + 0.15 * y[:, None], seed), y


def fitted(X, y, **settings):
    np.savez("d.npz", X=X, y=y)
    experiment = prepare({"data": {"path": "d.npz"}, "recipe": "light"} | settings)
    return fit_model(experiment, experiment.samples, Job(0))


def test_probabilities_follow_the_frequencies_and_the_rare_class_is_still_found():
    fit, (X, y) = fitted(*a_tenth_rare(400, 0)), a_tenth_rare(1000, 1)
    probabilities, predicted = fit.model.predict_proba(X), fit.model.predict(X)
    assert probabilities[:, 1].mean() == pytest.approx(0.1, abs=0.03)
    assert np.array_equal(predicted, probabilities.argmax(1))
    assert (predicted == y).mean() >= 0.88 and predicted[y == 1].mean() > 0.1
    held_out = fit.head_fit.held_out.softmax(1)
    assert held_out.shape == (400, 2)
    assert float(held_out[:, 1].mean()) == pytest.approx(0.1, abs=0.03)


@pytest.mark.slow
def test_the_method_balanced_is_what_class_weight_ships():
    X, y = a_tenth_rare(300, 0)
    np.savez("d.npz", X=X, y=y, is_train=np.arange(300) < 200)
    config = {"data": {"path": "d.npz"}, "branches": "light", "explain": False}
    scores = riemcl.run(config, out="plain").scores
    shipped = riemcl.run(config, ["train.class_weight=balanced", "baselines=[]"], "shipped").scores
    for name in ("accuracy", "balanced_accuracy"):
        assert scores["balanced"][name]["mean"] == shipped["model"][name]["mean"]
    assert scores["balanced"]["accuracy"]["mean"] < scores["model"]["accuracy"]["mean"]


@pytest.mark.parametrize(
    ("counts", "train", "expected"),
    [((10, 8), {}, False), ((11, 8), {}, True), ((30, 8), {"labels_per_class": 8}, False)],
)
def test_balanced_is_scored_where_the_training_labels_are_out_of_balance(counts, train, expected):
    y = np.repeat([0, 1], counts)
    np.savez("d.npz", X=signals(y, 1.0 + y[:, None]), y=y)
    config = prepare({"data": {"path": "d.npz"}, "recipe": "light", "train": train}).config
    assert ("balanced" in str(config.baselines)) == expected


def test_a_class_of_one_sample_leaves_the_others_their_confidence():
    y = np.r_[3, np.arange(360) % 3]
    X = signals(y, 1 + 0.5 * np.eye(4)[y])
    with_it, without = (
        fitted(X[first:61], y[first:61]).model.predict_proba(X[61:]) for first in (0, 1)
    )
    assert with_it.max(1).mean() > without.max(1).mean() - 0.05 > 0.8
    assert (with_it.argmax(1) == y[61:]).mean() > 0.9


@pytest.mark.parametrize("slips", [[9999], [-999, -999, -999, 60], [9.97e36]])
def test_slips_among_the_numbers_are_named_and_left_out(slips):
    y = np.random.default_rng(0).uniform(0, 10, 300)
    X, given = signals(y, np.exp(0.2 * y)[:, None]), np.r_[slips, y[len(slips) : 100]]
    clean = fitted(X[:100], y[:100], task="regression").model
    with pytest.warns(riemcl.DataWarning, match=r"far from all others.*\(sample 0\)"):
        spoilt = fitted(X[:100], given, task="regression").model
    errors = [abs(model.predict(X[100:]) - y[100:]).mean() for model in (clean, spoilt)]
    assert errors[1] < 1.2 * errors[0]


def test_far_numbers_that_the_recordings_bear_out_are_learnt():
    on = np.arange(200) % 20 == 0
    y = 1000 * on + np.random.default_rng(0).uniform(0, 10, 200)
    X = signals(y, 1 + 3.0 * on[:, None])
    predicted = fitted(X[:100], y[:100], task="regression").model.predict(X[100:])
    assert predicted[on[100:]].mean() > 700


@pytest.mark.slow
def test_no_labels_are_called_wrong_on_noise():
    for seed in range(12):
        X = np.random.default_rng(seed).standard_normal((48, 4, 64))
        assert "wrong_share" not in fitted(X, np.arange(48) % (2 + seed % 2 * 2)).head_fit.label_use
