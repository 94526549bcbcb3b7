import warnings

import mne
import numpy as np
import pandas as pd
import pytest
from sklearn import config_context
from sklearn.model_selection import KFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import riemcl

LIGHT = {"branches": "light"}
PLAIN = {"encoder": {"dims": "full"}, "pretrain": None, "train": {"freeze_encoder": True}}


def trials(seed=0, classes=2):
    y = np.arange(20 * classes) % classes
    X = np.random.default_rng(seed).standard_normal((len(y), 4, 64))
    X[np.arange(len(y)), y] *= 2.5
    return X, y


def epochs_of(X, y, kinds="eeg"):
    events, info = np.c_[np.arange(len(y)) * 99, 0 * y, y + 1], mne.create_info(4, 100.0, kinds)
    return mne.EpochsArray(X, info, events, event_id={"left": 1, "right": 2}, verbose="error")


@pytest.mark.parametrize("kind", [int, float, str])
def test_minus_one_beside_one_other_label_is_a_class(kind):
    (X, y), new = trials(), trials(1)[0]
    labels = (2 * y - 1).astype(kind)
    estimator = riemcl.SPDClassifier(LIGHT).fit(X, labels)
    assert (estimator.predict(new) == labels).all()
    assert estimator.score(new[y == 0], labels[y == 0]) == 1
    assert estimator.score(new, labels[::-1]) == 0


def test_an_empty_label_is_none_beside_the_class_minus_one_and_minus_one_beside_two_classes():
    X, y = trials()
    labels = np.where(np.arange(40) < 30, 2 * y - 1, np.nan)
    estimator = riemcl.SPDClassifier(LIGHT).fit(X, labels)
    assert estimator.classes_.tolist() == [-1, 1]
    assert estimator.score(X[::-1], np.where(np.arange(40) < 30, 1 - 2 * y, np.nan)) == 1
    estimator.fit(X, np.where(np.arange(40) < 34, y, -1))
    assert estimator.classes_.tolist() == [0, 1]
    assert estimator.score(X, np.where(y == 1, 1, -1)) == 1


def test_suggest_takes_minus_one_beside_one_class_for_what_is_left_to_label():
    np.savez("a.npz", X=trials()[0], y=np.where(np.arange(40) < 3, 0, -1))
    listed = riemcl.suggest("light", ["data.path=a.npz"], count=37)["sample"]
    assert sorted(map(int, listed)) == list(range(3, 40))


@pytest.mark.slow
def test_groups_make_the_confidence_that_of_a_new_subject():
    rng, groups = np.random.default_rng(0), np.arange(800) // 10
    X = (np.eye(4) + 0.4 * rng.standard_normal((80, 4, 4)))[groups] @ rng.normal(size=(800, 4, 64))
    estimator = riemcl.SPDClassifier(LIGHT).fit(X[:200], groups[:200] % 2, groups=groups[:200])
    assert estimator.predict_proba(X[200:]).max(1).mean() <= 0.65


@pytest.mark.parametrize("kind", ["eeg", "emg"])
def test_the_events_of_epochs_are_the_labels(kind):
    estimator = riemcl.SPDClassifier(LIGHT).fit(epochs_of(*trials(), kind))
    assert estimator.predict(epochs_of(*trials(1), kind)).tolist() == ["left", "right"] * 20


def test_cross_validation_hands_epochs_over_as_epochs():
    X, y = trials()
    X[:, 2] *= 1e4
    epochs, folds = epochs_of(X, y, ["eeg", "eeg", "eeg", "stim"]), KFold(2)
    epochs.info["bads"] = ["2"]
    estimator = riemcl.SPDClassifier(PLAIN)

    def first_probability(fitted, X, y):
        assert fitted.model_.channels == ["0", "1"]
        return fitted.predict_proba(X)[0, 0]

    expected = [
        first_probability(estimator.fit(epochs[train], y[train]), epochs[test], None)
        for train, test in folds.split(y)
    ]
    found = cross_val_score(estimator, epochs, y, cv=folds, scoring=first_probability)
    np.testing.assert_allclose(found, expected)


def test_a_scorer_that_drops_the_domains_is_refused():
    X, y = trials()
    with config_context(enable_metadata_routing=True):
        estimator = riemcl.SPDClassifier(PLAIN | {"recenter": True})
        estimator.set_fit_request(domains=True).set_predict_request(domains=True)
        options = {"params": {"domains": np.arange(40) // 2 % 2}, "error_score": "raise", "cv": 2}
        with pytest.raises(riemcl.UserError, match="`domains` were requested for predict"):
            cross_val_score(estimator, X, y, scoring="accuracy", **options)


def test_features_come_as_a_data_frame_with_names():
    X, y = trials()
    pipeline = make_pipeline(riemcl.SPDClassifier(LIGHT), StandardScaler())
    features = pipeline.set_output(transform="pandas").fit_transform(X, y)
    assert isinstance(features, pd.DataFrame) and features.columns.is_unique
    assert features.columns.tolist() == pipeline[0].get_feature_names_out().tolist()


@pytest.mark.slow
def test_one_blind_branch_is_no_collapse():
    rng, cycles = np.random.default_rng(0), np.array([5, 8] * 20)[:, None]
    X = np.sin(2 * np.pi * cycles * np.arange(100) / 100) + 0.5 * rng.standard_normal((40, 100))
    X = (X - X.mean(1, keepdims=True)) / X.std(1, keepdims=True)
    with warnings.catch_warnings(action="error", category=riemcl.DataWarning):
        riemcl.SPDClassifier(layout="time_channels").fit(X[..., None])
