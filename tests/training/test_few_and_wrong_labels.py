"""Self-training, the closed form of contrast and wrong labels, on points whose classes are known."""

import numpy as np
import pytest
import torch
from scipy.linalg import fractional_matrix_power

from riemcl.config.schema import SelfTraining
from riemcl.training.few_labels.self_training import self_trained, shifts_for
from riemcl.training.few_labels.wrong_labels import WrongLabels
from riemcl.training.invariance import difference_whitening
from riemcl.training.ridge.mixing import towards_prior
from riemcl.training.ridge.problem import Problem
from riemcl.training.ridge.solving import solve_kernel


def blobs(classes, seed, distance=3.0, size=40):
    """Unit noise around one point for each class. The mean squared norm is about 1."""
    noise = np.random.default_rng(seed).standard_normal((len(classes), size))
    return torch.tensor((distance * np.eye(size)[classes] + noise) / size**0.5)


def problem_of(classes, folds):
    targets = torch.eye(classes.max() + 1, dtype=torch.float64)[classes]
    return Problem(targets, torch.ones(len(classes), dtype=torch.float64), torch.tensor(folds))


def accuracies(counts, seed):
    """Of the labels alone and of self-training, on new points, with two labels for each of three classes.

    A fourth class has no name, and is not tested.
    """
    known, rest = np.arange(6) % 3, np.repeat(np.arange(len(counts)), counts)
    X, new = blobs(np.r_[known, rest], seed), blobs(rest, seed + 100)
    problem, kernel = problem_of(known, np.arange(6) // 3), X @ X.mT
    alone = solve_kernel(kernel[:6, :6], problem, 0.1)
    taught = self_trained(kernel, problem, 0.1, SelfTraining()) or alone
    scores = (
        new @ X[: one.weight.shape[1]].mT @ one.weight.mT + one.bias for one in (alone, taught)
    )
    return [(own.argmax(1).numpy() == rest)[rest < 3].mean() for own in scores]


@pytest.mark.parametrize(
    ("counts", "gain"),
    [
        ((100, 100, 100), 0.07),
        ((220, 40, 40), -0.01),
        ((240, 30, 30), -0.01),
        ((50, 50, 50, 150), -0.01),
    ],
)
def test_self_training_gains_and_does_not_split_a_large_class(counts, gain):
    before, after = np.mean([accuracies(counts, seed) for seed in range(5)], 0)
    assert after > before + gain


def test_self_training_is_dropped_where_the_clusters_are_not_the_classes():
    rng = np.random.default_rng(0)
    classes, cluster = np.arange(400) % 2, rng.integers(0, 2, 400)
    cluster[:40] = np.where(rng.random(40) < 0.75, classes[:40], 1 - classes[:40])
    X = torch.cat([blobs(cluster, 0, 12.0), blobs(classes, 1, 3.0)], 1)
    X[40:, 40:] = 0.1 * torch.tensor(rng.standard_normal((360, 40)))
    assert (
        self_trained(X @ X.mT, problem_of(classes[:40], np.arange(40) // 2), 0.1, SelfTraining())
        is None
    )


def test_shifted_logits_give_each_class_its_share():
    logits = torch.tensor(np.random.default_rng(0).standard_normal((50, 3)))
    shares = torch.tensor([[0.7, 0.2, 0.1]], dtype=torch.float64)
    labels = (logits + shifts_for(logits, shares)).softmax(1)
    assert torch.allclose(labels.mean(0), shares[0], atol=1e-4)


@pytest.mark.parametrize("shape", [(4, 9), (30, 5)])
def test_whitening_is_the_dense_inverse_root(shape):
    differences = np.random.default_rng(0).standard_normal(shape)
    scatter, identity = differences.T @ differences, np.eye(shape[1])
    expected = fractional_matrix_power(identity + 50 * scatter / np.trace(scatter), -0.5)
    found = difference_whitening(torch.tensor(differences), 50)(torch.tensor(identity))
    np.testing.assert_allclose(found, expected, atol=1e-10)


def held_out_under(wrong, distance):
    classes = np.arange(300) % 3
    X, given = (
        blobs(classes, 0, distance),
        np.where(wrong, (classes + 1 + np.arange(300) % 2) % 3, classes),
    )
    problem = problem_of(given, np.arange(300) // 3 % 20)
    return solve_kernel(X @ X.mT, problem, 1.0).held_out, problem


@pytest.mark.parametrize("distance", [0.0, 1.0, 2.0, 5.0])
def test_hard_but_clean_labels_are_left_alone(distance):
    assert WrongLabels.found_in(*held_out_under(np.zeros(300, bool), distance)) is None


def test_wrong_labels_are_counted_and_lose_their_weight():
    wrong = np.random.default_rng(1).random(300) < 0.2
    held_out, problem = held_out_under(wrong, 5.0)
    found = WrongLabels.found_in(held_out, problem)
    assert found.share == pytest.approx(wrong.mean(), abs=0.04)
    weights = found.discounted(held_out, problem).weights
    assert weights[wrong].mean() < 0.1 * weights[~wrong].mean()
    assert torch.allclose(weights @ problem.targets, problem.targets.sum(0))


def test_a_prior_counts_until_there_are_enough_labels():
    validated, prior = np.array([1.0, 0.0]), np.array([1.0, 3.0])

    def labels(count):
        return Problem(torch.ones(count, 1), torch.ones(count), torch.arange(count))

    assert towards_prior(validated, prior, labels(50)).tolist() == [0.625, 0.375]
    assert towards_prior(validated, prior, labels(100)).tolist() == [1.0, 0.0]
    assert towards_prior(validated, np.ones(2), labels(4)).tolist() == [1.0, 0.0]
