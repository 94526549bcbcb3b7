"""Spectral functions where eigh's own derivative, or an absolute epsilon, would fail."""

from functools import partial

import numpy as np
import pytest
import torch
from maths_helpers import (
    assert_close,
    every_metric,
    matrices,
    normal,
    rotations,
    spectral,
    symmetric,
    tensor,
)

import riemcl
from riemcl import spd

FUNCTIONS = {
    "log": (spd.logm, np.log),
    "exp": (spd.expm, np.exp),
    "root": (partial(spd.powm, exponent=0.5), np.sqrt),
    "inverse_root": (partial(spd.powm, exponent=-0.5), lambda x: x**-0.5),
    "power": (partial(spd.powm, exponent=-1.5), lambda x: x**-1.5),
    "reeig": (partial(spd.reeig, threshold=0.7), lambda x: np.maximum(x, 0.7)),
    "reeig_log": (
        lambda X: spd.logm(spd.as_batch(X).clamp(0.7)),
        lambda x: np.log(np.maximum(x, 0.7)),
    ),
}
every_function = pytest.mark.parametrize(("function", "scalar"), FUNCTIONS.values(), ids=FUNCTIONS)


@every_function
def test_dense_at_repeated_eigenvalues(function, scalar):
    values, U = (
        tensor([[1, 1, 1, 1], [0.5, 0.5, 2, 2], [0.5, 1, 1 + 1e-13, 1 + 1e-7]]),
        rotations(4, 4),
    )
    X = U * values[:, None] @ U.T
    assert_close(function(X), spectral(X, scalar), 1e-12)
    assert torch.autograd.gradcheck(
        lambda X: function(symmetric(X)), X.requires_grad_(), atol=1e-7, rtol=1e-6
    )
    assert torch.autograd.gradgradcheck(
        lambda X: function(symmetric(X)), X, atol=1e-7, rtol=1e-5, fast_mode=True
    )


@every_function
@pytest.mark.parametrize("with_core", [False, True])
def test_low_rank_at_repeated_eigenvalues_padding_and_repeated_rows(function, scalar, with_core):
    rows = 0.4 * normal(3, 3, 5)
    rows[0] = rotations(5, 3).T
    rows[1, 2] = 0
    rows[2, 2] = rows[2, 0]
    core, shift = torch.diag(tensor([1, 1, -0.2])).repeat(3, 1, 1), tensor([0.5] * 3)

    def low_rank(rows, core=None):
        return function(
            spd.LowRank(rows, core if core is None else symmetric(core), shift, shift - torch.inf)
        )

    given = [rows.requires_grad_(), core.requires_grad_()][: 1 + with_core]
    expected = rows.mT @ (core @ rows if with_core else rows) + 0.5 * torch.eye(5)
    assert_close(low_rank(*given), spectral(expected, scalar), 1e-12)
    assert torch.autograd.gradcheck(low_rank, given, atol=1e-7, rtol=1e-6)


@pytest.mark.parametrize("low_rank", [False, True])
@pytest.mark.parametrize("name", ["log", "root", "reeig"])
def test_gradient_at_30_frames_in_400_dimensions(name, low_rank):
    function, scalar = FUNCTIONS[name]
    rows, direction, weights = (
        normal(1, 30, 400) / 20,
        normal(1, 30, 400, seed=1) / 20,
        normal(1, 400, 400, seed=2),
    )
    ridge = tensor([1e-3])

    def dense(rows):
        return rows.mT @ rows + ridge * torch.eye(400)

    ahead, behind = (spectral(dense(rows + step * direction), scalar) for step in (1e-5, -1e-5))
    rows.requires_grad_()
    value = function(spd.LowRank(rows, None, ridge, ridge) if low_rank else dense(rows))
    (gradient,) = torch.autograd.grad(value, rows, weights)
    assert_close((gradient * direction).sum(), ((ahead - behind) * weights).sum() / 2e-5, 1e-6)


@every_metric
def test_identical_matrices_are_at_distance_zero_with_a_finite_gradient(name, options):
    X = torch.cat([matrices(3, 4), torch.eye(4)[None]]).requires_grad_()
    distances = riemcl.create("metric", name, **options).dist(X, X.detach().clone())
    assert distances.max() < 1e-13
    assert torch.autograd.grad(distances.sum(), X)[0].isfinite().all()


@pytest.mark.parametrize("beside", [0, 1])
def test_a_large_neighbour_in_the_batch_changes_nothing(beside):
    X = torch.diag_embed(tensor([[0.01, 1], [1e6, 1e6]]))[: 1 + beside].requires_grad_()
    logs = spd.logm(X)[0]
    across = np.log(100) / 0.99
    assert_close(logs, np.diag(np.log([0.01, 1])), 1e-14)
    assert_close(torch.autograd.grad(logs.sum(), X)[0][0], [[100, across], [across, 1]], 1e-14)


@pytest.mark.parametrize("name", ["lem", "aim"])
@pytest.mark.parametrize("factor", [1e-12, 1e12])
def test_distances_have_no_unit(name, factor):
    metric, (X, Y) = riemcl.create("metric", name), matrices(8, 4, 1e3).split(4)
    assert_close(metric.dist(factor * X, factor * Y), metric.dist(X, Y), 1e-10)


def test_exp_of_an_indefinite_matrix():
    X = tensor([[-1, 0], [0, 1]]).requires_grad_()
    assert_close(spd.expm(X), np.diag(np.exp([-1, 1])), 1e-14)
    expected = [[np.exp(-1), np.sinh(1)], [np.sinh(1), np.exp(1)]]
    assert_close(torch.autograd.grad(spd.expm(X).sum(), X)[0], expected, 1e-14)


@pytest.mark.parametrize("low_rank", [False, True])
def test_an_eigh_that_does_not_converge_is_retried_in_float64(monkeypatch, low_rank):
    eigh, tried = torch.linalg.eigh, []

    def fails_once(X, **options):
        tried.append(X.dtype)
        if len(tried) == 1:
            raise torch.linalg.LinAlgError("The algorithm failed to converge")
        return eigh(X, **options)

    monkeypatch.setattr(torch.linalg, "eigh", fails_once)
    rows, one = normal(2, 2, 4).float(), torch.ones(2)
    X = rows.mT @ rows + torch.eye(4)
    logs = spd.logm(spd.LowRank(rows, None, one, one) if low_rank else X)
    assert (tried, logs.dtype) == ([torch.float32, torch.float64], torch.float32)
    assert_close(logs, spectral(X.double(), np.log), 1e-5)


def test_a_batch_that_is_split_over_threads_keeps_its_order():
    X, threads = matrices(9, 40), torch.get_num_threads()
    torch.set_num_threads(2)
    try:
        assert_close(spd.logm(X), spectral(X, np.log), 1e-12)
    finally:
        torch.set_num_threads(threads)


def test_a_differential_takes_no_cubic_memory_unless_its_base_point_needs_a_gradient(monkeypatch):
    monkeypatch.setattr(
        spd.Log, "threefold", lambda *_: pytest.fail("second differences were computed")
    )
    X, V = matrices(2, 4), symmetric(normal(2, 4, 4))
    expected = (spectral(X + 1e-6 * V, np.log) - spectral(X - 1e-6 * V, np.log)) / 2e-6
    assert_close(spd.differential(spd.logm, X, V), expected, 1e-8)


def test_inference_mode_works_and_spoils_no_later_training():
    size, metric = 23, riemcl.create("metric", "lem")  # a size that nothing has cached yet
    with torch.inference_mode():
        X, identity = matrices(2, size), torch.eye(size).double()
        assert_close(metric.log(identity, X), spectral(X, np.log), 1e-12)
        spd.vectorize(X)
    X = X.clone().requires_grad_()
    assert_close(
        symmetric(torch.autograd.grad(spd.vectorize(X).square().sum(), X)[0]), 2 * X, 1e-12
    )
