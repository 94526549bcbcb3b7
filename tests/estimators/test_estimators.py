import pickle

import numpy as np
import pytest
from pyriemann.estimation import Covariances
from sklearn import config_context
from sklearn.base import clone
from sklearn.exceptions import DataConversionWarning, NotFittedError
from sklearn.model_selection import GridSearchCV, LeaveOneGroupOut, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.utils import estimator_checks

import riemcl

PLAIN = {"encoder": {"dims": "full"}, "pretrain": None, "train": {"freeze_encoder": True}}
GAINS = np.array([9, 1, 0.1, 5, 1, 0.2])[:, None]


def test_the_estimator_takes_text_labels_and_unlabelled_samples(matrices):
    X, y = matrices
    names = np.array(["left", "right", "007"], dtype=object)[y]
    partly = np.where(np.arange(48) < 12, names, -1)
    estimator = pickle.loads(pickle.dumps(clone(riemcl.SPDClassifier()).fit(X, partly)))
    assert estimator.classes_.tolist() == ["007", "left", "right"]
    assert (estimator.predict(X) == names).mean() > 0.9
    assert estimator.score(X, partly) == 1
    assert estimator.predict_proba(X).sum(1) == pytest.approx(1)
    assert estimator.transform(X).shape == (48, 21)
    with pytest.raises(NotFittedError):
        riemcl.SPDClassifier().predict(X)


@pytest.mark.slow
def test_the_estimator_works_in_pipelines_and_searches(signals):
    assert (
        cross_val_score(make_pipeline(Covariances(), riemcl.SPDClassifier()), *signals, cv=3).min()
        > 0.9
    )
    estimator = riemcl.SPDClassifier(layout="channels_time", pretrain={"epochs": 1})
    search = GridSearchCV(estimator, {"encoder": [{"dims": [6, 1]}, {"dims": [6, 5]}]}, cv=2).fit(
        *signals
    )
    assert search.best_params_ == {"encoder": {"dims": [6, 5]}}


@pytest.mark.slow
def test_the_estimator_cross_validates_over_sessions(signals):
    X, y = signals
    sessions = np.arange(48) // 16
    X = (
        X
        * np.array([[1, 1, 1, 1, 1, 1], [9, 1, 1, 0.1, 1, 1], [1, 0.1, 9, 1, 1, 5]])[
            sessions, :, None
        ]
    )
    estimator = riemcl.SPDClassifier(
        {"recenter": True}, layout="channels_time", pretrain={"epochs": 1}
    )
    scores = cross_val_score(
        estimator, X, y, groups=sessions, cv=LeaveOneGroupOut(), params={"domains": sessions}
    )
    assert scores.min() > 0.8


def test_one_class_is_refused(matrices):
    with pytest.raises(riemcl.UserError, match="two or more classes"):
        riemcl.SPDClassifier(sfreq=np.int64(128)).fit(matrices[0], np.ones(48))


@pytest.mark.parametrize("fitted_on", [None, "monday"])
def test_a_call_without_domains_is_recentred_on_its_own_mean(signals, fitted_on):
    X, y = signals
    estimator = riemcl.SPDClassifier(PLAIN | {"recenter": True}).fit(X, y, domains=fitted_on)
    assert estimator.score(GAINS * X, y) > 0.9
    assert estimator.predict(X[:1]) == y[0]  # too few for a mean of their own


@pytest.mark.slow
def test_domains_reach_fit_transform_and_are_routed(signals):
    X, y = signals
    sessions = np.arange(48) // 24
    X = np.where(sessions[:, None, None], GAINS * X, X)
    estimator = riemcl.SPDClassifier(PLAIN | {"recenter": True})
    expected = clone(estimator).fit(X, y, sessions).transform(X, sessions)
    np.testing.assert_allclose(estimator.fit_transform(X, y, domains=sessions), expected)
    with config_context(enable_metadata_routing=True):
        estimator.set_fit_request(domains=True).set_score_request(domains=True)
        assert cross_val_score(estimator, X, y, cv=3, params={"domains": sessions}).min() > 0.85


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        (np.arange(48) % 3 - 1, "labelled -1 count as unlabelled"),
        (np.random.default_rng(0).integers(20, 60, 48), "SPDRegressor"),
    ],
)
def test_labels_that_may_mean_something_else_are_warned_about(matrices, labels, message):
    with pytest.warns(riemcl.DataWarning, match=message):
        riemcl.SPDClassifier(PLAIN).fit(matrices[0], labels)


def test_what_scikit_learn_users_pass_is_accepted(matrices):
    X, y = matrices
    metric = riemcl.create("metric", "lcm", theta=0.5)
    by_object, by_name = (
        riemcl.SPDClassifier(
            PLAIN, head={"name": "spd_mlr", "metric": one}, random_state=np.random.RandomState(0)
        )
        for one in (metric, {"name": "lcm", "theta": 0.5})
    )
    with pytest.warns(DataConversionWarning):
        by_object.fit(X, y[:, None])
    np.testing.assert_array_equal(by_object.predict_proba(X), by_name.fit(X, y).predict_proba(X))
    assert riemcl.SPDClassifier().fit_transform(X).shape[0] == 48


@pytest.mark.slow
def test_epochs_bring_their_rate_and_leave_their_trigger_out(signals):
    import mne

    X, y = signals
    info = mne.create_info(7, 100.0, ["eeg"] * 6 + ["stim"])
    epochs = mne.EpochsArray(
        np.concatenate([X, 1e6 * np.ones((48, 1, 40))], 1), info, verbose="error"
    )
    expected = riemcl.SPDClassifier(PLAIN, sfreq=100).fit(X, y).predict_proba(X)
    np.testing.assert_allclose(
        riemcl.SPDClassifier(PLAIN).fit(epochs, y).predict_proba(epochs), expected
    )


@pytest.mark.parametrize("config", [PLAIN, None], ids=["one network", "auto"])
def test_weights_decide_between_labels_that_contradict_each_other(matrices, config):
    X, y = matrices
    twice, labels = np.concatenate([X, X]), np.concatenate([y, (y + 1) % 3])
    for heavy in (0, 1):
        weights = np.repeat([1, 20] if heavy else [20, 1], 48)
        estimator = riemcl.SPDClassifier(config).fit(twice, labels, sample_weight=weights)
        assert estimator.score(X, (y + heavy) % 3) > 0.9


def test_balanced_class_weights_equal_scikit_learns(matrices):
    from sklearn.utils.class_weight import compute_sample_weight

    X, y = matrices[0], np.arange(48) % 4 == 0  # rare, and unrelated to the matrices
    balanced = (
        riemcl.SPDClassifier(PLAIN, ["train.class_weight=balanced"]).fit(X, y).predict_proba(X)
    )
    weighted = riemcl.SPDClassifier(PLAIN).fit(
        X, y, sample_weight=compute_sample_weight("balanced", y)
    )
    np.testing.assert_allclose(balanced, weighted.predict_proba(X), atol=1e-8)
    assert np.abs(balanced - riemcl.SPDClassifier(PLAIN).fit(X, y).predict_proba(X)).max() > 0.1


class OnTables:
    """scikit-learn's checks make 2-D input, so each row stands for a diagonal matrix."""

    def _matrices(self, X):
        return np.exp(np.tanh(np.asarray(X, dtype=float) / 4))[:, :, None] * np.eye(np.shape(X)[1])

    def fit(self, X, y=None, domains=None, sample_weight=None, groups=None):
        return super().fit(self._matrices(X), y, domains, sample_weight, groups)

    def _recentred(self, X, y, domains):
        return super()._recentred(self._matrices(X), y, domains)

    def _predicted(self, X, domains):
        return super()._predicted(self._matrices(X), domains)


class TableClassifier(OnTables, riemcl.SPDClassifier):
    pass


class TableRegressor(OnTables, riemcl.SPDRegressor):
    pass


@pytest.mark.parametrize("estimator", [riemcl.SPDClassifier(), riemcl.SPDRegressor()], ids=str)
@pytest.mark.parametrize(
    "check",
    [
        *(
            "estimator_cloneable",
            "estimator_repr",
            "no_attributes_set_in_init",
            "get_params_invariance",
        ),
        *(
            "set_params",
            "parameters_default_constructible",
            "do_not_raise_errors_in_init_or_set_params",
        ),
        *("mixin_order", "valid_tag_types", "estimators_unfitted"),
    ],
)
def test_scikit_learns_checks_of_the_interface(estimator, check):
    getattr(estimator_checks, f"check_{check}")(type(estimator).__name__, estimator)


@pytest.mark.filterwarnings("ignore::riemcl.DataWarning")
@pytest.mark.parametrize(
    "estimator", [TableClassifier(), TableRegressor()], ids=["classifier", "regressor"]
)
@pytest.mark.parametrize(
    "check",
    [
        *(
            "estimators_fit_returns_self",
            "estimators_overwrite_params",
            "dont_overwrite_parameters",
        ),
        *(
            "estimators_pickle",
            "fit_idempotent",
            "fit_check_is_fitted",
            "dict_unchanged",
            "readonly_memmap_input",
        ),
        *(
            "sample_weights_list",
            "sample_weights_shape",
            "sample_weights_not_overwritten",
            "supervised_y_2d",
        ),
        *("methods_sample_order_invariance", "pipeline_consistency"),
    ],
)
def test_scikit_learns_checks_of_fitting(estimator, check):
    getattr(estimator_checks, f"check_{check}")(type(estimator).__name__, estimator)


@pytest.mark.slow
@pytest.mark.parametrize(
    "name", ["WithinSessionEvaluation", "CrossSessionEvaluation", "CrossSubjectEvaluation"]
)
def test_moabbs_evaluations_run_it(name, tmp_path, monkeypatch):
    for variable in ("_MNE_FAKE_HOME_DIR", "MNE_DATA", "MOABB_RESULTS"):
        monkeypatch.setenv(variable, str(tmp_path))
    from moabb import evaluations
    from moabb.datasets.fake import FakeDataset
    from moabb.paradigms import LeftRightImagery

    dataset = FakeDataset(
        ["left_hand", "right_hand"], n_subjects=2, n_sessions=2, n_runs=1, n_events=12, duration=48
    )
    evaluation = getattr(evaluations, name)(LeftRightImagery(), [dataset], hdf5_path=str(tmp_path))
    results = evaluation.process({"riemcl": make_pipeline(riemcl.SPDClassifier(PLAIN))})
    assert len(results) == 4
    assert results["score"].between(0, 1).all()
