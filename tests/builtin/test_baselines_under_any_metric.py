"""`mdm` and `tangent` with a `metric` of their own."""

import numpy as np
import pytest
import torch
from maths_helpers import assert_close, matrices, spectral, tensor
from pyriemann.classification import MDM, TSClassifier
from pyriemann.geometry.mean import mean_wasserstein
from pyriemann.geometry.tangentspace import log_map_wasserstein
from scipy.linalg import solve_continuous_lyapunov
from sklearn.linear_model import LogisticRegression

import riemcl
from riemcl import spd
from riemcl_builtin.baselines._geometry import Chart
from riemcl_builtin.metrics.aim import AffineInvariant

LABELS, TRAIN, TEST = np.arange(24) % 3, matrices(24, 4, 30.0), matrices(40, 4, 30.0, seed=1)


def answers(name, metric, train=TRAIN, usual="aim"):
    def part(X, labels):
        return riemcl.Part(labels, 3, None, lambda i: map(spd.Dense, X[i].split(7)), metric=usual)

    baseline = riemcl.create("baseline", name, metric=metric)
    baseline.fit(part(train, LABELS))
    return baseline.predict(part(TEST, np.full(len(TEST), -1)))


@pytest.mark.parametrize(
    ("metric", "theirs"),
    [
        ("bures_wasserstein", "wasserstein"),
        ("stein", "logdet"),
        ("jeffrey", "kullback_sym"),
        ("lcm", "logchol"),
    ],
)
def test_mdm_against_pyriemann(metric, theirs):
    distances = MDM(metric=theirs).fit(TRAIN.numpy(), LABELS).transform(TEST.numpy())
    squared = distances if metric == "jeffrey" else distances**2
    assert_close(answers("mdm", metric), tensor(-squared).softmax(1), 1e-3)


class Curved(AffineInvariant):
    """Not recognised as `aim`, so it takes the route of any curved metric."""


def test_tangent_under_a_curved_metric_against_pyriemann():
    expected = TSClassifier().fit(TRAIN.numpy(), LABELS).predict_proba(TEST.numpy())
    assert_close(answers("tangent", Curved()), expected, 5e-3)


@pytest.mark.parametrize("count", [5, 24], ids=["fewer_samples_than_entries", "more"])
def test_tangent_vectors_have_bures_wassersteins_inner_products(count):
    X = TRAIN[:count]
    chart = Chart(riemcl.create("metric", "bures_wasserstein"), [spd.Dense(X)])
    P = mean_wasserstein(X.numpy(), tol=1e-12, maxiter=500)
    train, test = (log_map_wasserstein(one.numpy(), P) for one in (X, TEST))
    expected = [[(solve_continuous_lyapunov(P, V) * W).sum() / 2 for W in train] for V in test]
    assert_close(chart.vectors(spd.Dense(TEST)) @ chart.vectors(spd.Dense(X)).T, expected, 1e-8)


def test_tangent_under_a_flat_metric_is_logistic_regression_on_its_map():
    train, test = (2 * spectral(X, np.sqrt).flatten(1).numpy() for X in (TRAIN, TEST))
    expected = LogisticRegression(tol=1e-8).fit(train, LABELS).predict_proba(test)
    assert_close(answers("tangent", "power_euclidean"), expected, 5e-3)


def test_tangent_takes_a_metric_that_has_a_log_but_no_mean():
    class Euclidean(riemcl.Metric):
        def squared_dist(self, X, Y):
            return (X - Y).square().sum((-1, -2))

        def log(self, P, X):
            return X - P

    peer = LogisticRegression(tol=1e-8, max_iter=500).fit(TRAIN.flatten(1).numpy(), LABELS)
    expected = peer.predict_proba(TEST.flatten(1).numpy())
    assert_close(answers("tangent", Euclidean()), expected, 5e-3)
    with pytest.raises(riemcl.UserError, match="Euclidean has no `mean`, which mdm needs"):
        riemcl.create("baseline", "mdm", metric=Euclidean())


@pytest.mark.parametrize("name", ["mdm", "tangent"])
def test_the_option_overrides_the_configs_metric_with_the_same_numbers(name):
    for metric, other in (("aim", "lem"), ("lem", "aim")):
        usual = answers(name, None, usual=metric)
        np.testing.assert_array_equal(answers(name, metric, usual=other), usual)
    identical = torch.eye(4).double().repeat(24, 1, 1)
    assert_close(answers(name, "bures_wasserstein", identical), np.full((40, 3), 1 / 3), 1e-6)


@pytest.mark.slow
def test_in_a_run(config):
    config["baselines"] = [
        {"name": "mdm", "metric": "stein"},
        {"name": "tangent", "metric": "stein"},
    ]
    with pytest.raises(riemcl.UserError, match="Stein has no `log`, which the tangent baseline"):
        riemcl.run(config, out="refused")
    config["baselines"][1]["metric"] = {"name": "aim", "theta": 0.5}
    scores = riemcl.run(config | {"pretrain": None, "train": {"freeze_encoder": True}}).scores
    assert min(scores[name]["accuracy"]["mean"] for name in ("mdm", "tangent")) > 0.9
