"""The product's solver, against scikit-learn's ridge regression refitted for each fold."""

import numpy as np
import pytest
import torch
from sklearn.linear_model import Ridge

from riemcl.training.ridge import solving
from riemcl.training.ridge.calibration import calibration
from riemcl.training.ridge.iterative import solve_iteratively
from riemcl.training.ridge.mixing import held_out_of_kernel, kernel_shares
from riemcl.training.ridge.problem import Problem
from riemcl.training.validation import validation_folds

SHARES, PENALTY = (0.7, 0.3), 0.05


def regression(count, widths):
    rng = np.random.default_rng(0)
    blocks = [torch.tensor(rng.standard_normal((count, d)) / np.arange(1, d + 1)) for d in widths]
    for block in blocks:
        solving.standardize_(block)
    targets = 3 + blocks[0][:, :2] + torch.tensor(0.3 * rng.standard_normal((count, 2)))
    weights, folds = rng.uniform(0.2, 3, count), rng.integers(0, 4, count)
    return blocks, Problem(targets, torch.tensor(weights), torch.tensor(folds), False)


@pytest.mark.parametrize(("solve", "error"), [(solving.solve, 1e-8), (solve_iteratively, 1e-2)])
@pytest.mark.parametrize(("count", "widths"), [(40, (30, 50)), (600, (5, 9)), (300, (200, 90))])
def test_the_fit_and_its_held_out_predictions_equal_real_refits(solve, error, count, widths):
    blocks, problem = regression(count, widths)
    solution = solve(blocks, SHARES, problem, PENALTY)
    X = np.hstack([share**0.5 * x.numpy() for x, share in zip(blocks, SHARES, strict=True)])
    Y, weights = problem.targets.numpy(), problem.weights.numpy()
    outputs = torch.cat(blocks, 1) @ solution.weight.mT + solution.bias
    assert np.allclose(outputs, Ridge(PENALTY).fit(X, Y, weights).predict(X), atol=error)
    for fold in range(4):
        out = problem.folds.numpy() == fold
        refit = Ridge(PENALTY).fit(X[~out], Y[~out], weights[~out])
        assert np.allclose(solution.held_out[out], refit.predict(X[out]), atol=error)


def test_a_kernel_in_pieces_is_the_whole_product():
    block = torch.randn(1100, 3, dtype=torch.float64)
    assert torch.allclose(solving.gram(block), block @ block.mT)


def test_folds_keep_groups_whole_and_take_each_class_alike():
    rng, groups = np.random.default_rng(0), np.arange(240) // 8
    for classes in (groups % 3, np.arange(240) % 3, rng.random(240)):
        folds = validation_folds(classes, groups, rng, 20)
        assert len(np.unique(folds)) >= 10
        assert all(len(np.unique(folds[groups == group])) == 1 for group in range(30))
    folds = validation_folds(groups % 3, groups, rng, 20)
    assert all(np.ptp(np.bincount(groups[folds == fold] % 3, minlength=3)) == 0 for fold in folds)


def classes(labels):
    folds = validation_folds(labels, np.arange(len(labels)), np.random.default_rng(0), 20)
    weights = torch.ones(len(labels), dtype=torch.float64)
    return Problem(torch.tensor(np.eye(2)[labels]), weights, torch.tensor(folds))


def test_a_selection_favours_the_rare_class_and_keeps_its_weight():
    problem = classes((np.arange(1000) < 30).astype(int))
    some = problem.on(problem.some_rows(100))
    assert some.targets.sum(0).tolist() == [70, 30]
    assert torch.allclose(some.mean, problem.mean)


def test_the_one_kernel_with_a_signal_gets_the_weight():
    labels, rng = np.arange(100) % 2, np.random.default_rng(0)
    blocks = torch.tensor(rng.standard_normal((6, 100, 10)))
    blocks[4, :, 0] += torch.tensor(3.0 * labels)
    for block in blocks:
        solving.standardize_(block)
    held_out = torch.stack(
        [held_out_of_kernel(solving.gram(block), classes(labels)) for block in blocks]
    )
    assert kernel_shares(held_out, classes(labels))[4] > 0.9


def test_calibration_recovers_the_factor_that_drew_the_labels():
    rng = np.random.default_rng(0)
    scores = rng.standard_normal((20_000, 2))
    labels = rng.random(20_000) < 1 / (1 + np.exp(-1.5 * (scores[:, 1] - scores[:, 0])))
    found, _ = calibration(torch.tensor(scores), classes(labels.astype(int)))
    assert found == pytest.approx(1.5, rel=0.05)
