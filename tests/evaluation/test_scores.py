"""The table of scores, calibration and intervals, against scikit-learn and plain versions."""

import numpy as np
import pytest
from sklearn import metrics

from riemcl.evaluation.calibration import calibration_of
from riemcl.evaluation.predictions import Predictions
from riemcl.evaluation.scores import SCORES, scores_of


def guesses(classes, rng, count=200):
    """Unbalanced labels, and probabilities with many ties."""
    labels = np.minimum(rng.geometric(0.5, count) - 1, classes - 1)
    votes = rng.integers(1, 4, (count, classes)) + np.eye(classes)[labels]
    probabilities = votes / votes.sum(1, keepdims=True)
    return Predictions(labels, probabilities.argmax(1), classes, probabilities)


@pytest.mark.parametrize("classes", [2, 4])
def test_weighted_scores_of_classes_equal_scikit_learns(classes):
    rng = np.random.default_rng(0)
    found, weights = guesses(classes, rng), rng.exponential(size=200)
    pair, options = (found.labels, found.predicted), {"sample_weight": weights}
    values = found.probabilities[:, 1] if classes == 2 else found.probabilities
    theirs = {
        "accuracy": metrics.accuracy_score(*pair, **options),
        "balanced_accuracy": metrics.balanced_accuracy_score(*pair, **options),
        "roc_auc": metrics.roc_auc_score(found.labels, values, multi_class="ovr", **options),
        "kappa": metrics.cohen_kappa_score(*pair, **options),
        "f1_macro": metrics.f1_score(*pair, average="macro", **options),
    }
    ours = {name: SCORES[name].under(found, weights[None])[0] for name in scores_of(found)}
    assert ours == pytest.approx(theirs)


def test_weighted_scores_of_numbers_equal_scikit_learns():
    labels, noise, weights = np.random.default_rng(0).exponential(size=(3, 50))
    found, pair = Predictions(labels, labels + noise), (labels, labels + noise)
    assert {name: SCORES[name].under(found, weights[None])[0] for name in scores_of(found)} == {
        "mae": pytest.approx(metrics.mean_absolute_error(*pair, sample_weight=weights)),
        "r2": pytest.approx(metrics.r2_score(*pair, sample_weight=weights)),
    }


def test_a_score_that_one_label_leaves_undefined_is_left_out():
    found = Predictions(np.zeros(5, int), np.zeros(5, int), 2, np.full((5, 2), 0.5))
    assert list(scores_of(found)) == ["accuracy", "balanced_accuracy", "f1_macro"]
    assert list(scores_of(Predictions(np.ones(5), np.arange(5.0)))) == ["mae"]


def test_errors_of_calibration_on_either_side_do_not_cancel():
    sure = np.linspace(0.55, 0.95, 100)
    predicted = (np.arange(100) >= 50).astype(int)  # right where unsure, and wrong where sure
    probabilities = np.where(np.eye(2)[predicted], sure[:, None], 1 - sure[:, None])
    found = calibration_of(Predictions(np.zeros(100, int), predicted, 2, probabilities))
    assert found["error"] == pytest.approx(((1 - sure[:50]).sum() + sure[50:].sum()) / 100)
    assert (found["confidence"], found["accuracy"]) == pytest.approx((0.75, 0.5))
