"""The Bures-Wasserstein metric, and the Stein and Jeffrey divergences."""

import pytest
import torch
from maths_helpers import assert_close, matrices, normal, symmetric, tensor
from pyriemann.geometry import distance, geodesic, mean, tangentspace
from scipy.linalg import solve_continuous_lyapunov, sqrtm

import riemcl
from riemcl import nn, spd
from riemcl.testing import check_metric

PEERS = {"bures_wasserstein": "wasserstein", "stein": "logdet", "jeffrey": "kullback_sym"}
each_metric = pytest.mark.parametrize("name", PEERS)


@each_metric
@pytest.mark.parametrize("condition", [3.0, 1e3])
def test_distances_and_means_against_pyriemann(name, condition):
    metric, X = riemcl.create("metric", name), matrices(9, 5, condition)
    Y = matrices(3, 5, condition, seed=1)
    table = tensor([[distance.distance(x, y, PEERS[name]) for y in Y.numpy()] for x in X.numpy()])
    squared = table if name == "jeffrey" else table**2
    assert_close(metric.dist(X[:, None], Y), squared.sqrt(), 1e-10)
    assert_close(metric.pairwise(X, spd.Dense(Y)), squared, 1e-10)
    assert_close(metric.pairwise(Y, Y), metric.squared_dist(Y[:, None], Y), 1e-10)
    settings = {} if name == "jeffrey" else {"tol": 1e-12, "maxiter": 2000}
    expected = getattr(mean, f"mean_{PEERS[name]}")(X.numpy(), **settings)
    assert_close(metric.mean(X), expected, 1e-9)
    assert_close(metric.mean(X.requires_grad_()), expected, 1e-9)


def test_bures_wassersteins_maps_against_pyriemann():
    metric, (P, X) = riemcl.create("metric", "bures_wasserstein"), matrices(2, 5, 100.0)
    V = tangentspace.log_map_wasserstein(X.numpy(), P.numpy())
    assert_close(metric.log(P, X), V, 1e-10)
    halfway = tangentspace.exp_map_wasserstein(V / 2, P.numpy())
    assert_close(metric.exp(P, tensor(V / 2)), halfway, 1e-10)
    point = geodesic.geodesic_wasserstein(P.numpy(), X.numpy(), 0.3)
    assert_close(metric.geodesic(P, X, 0.3), point, 1e-10)
    with pytest.raises(riemcl.UserError, match="leaves the SPD manifold"):
        metric.exp(P, -3 * P)


def test_bures_wassersteins_head_is_rmlrs_formula_as_written():
    S, P, A = matrices(4, 5), matrices(3, 5, seed=1), symmetric(normal(3, 5, 5))

    def logit(s, p, a):
        L = torch.linalg.cholesky(tensor(p)).numpy()
        log = sqrtm(p @ s) + sqrtm(s @ p) - 2 * p
        return (log.real * solve_continuous_lyapunov(p, L @ a @ L.T)).sum() / 2

    planes = list(zip(P.numpy(), A.numpy(), strict=True))
    expected = tensor([[logit(s, *plane) for plane in planes] for s in S.numpy()])
    assert_close(riemcl.create("metric", "bures_wasserstein").mlr_logits(S, P, A), expected, 1e-10)


@each_metric
def test_conformance(name):
    check_metric(riemcl.create("metric", name))


def test_only_a_declared_divergence_may_break_the_triangle_inequality():
    metric = riemcl.create("metric", "jeffrey")
    metric.divergence = False
    with pytest.raises(AssertionError, match=r"triangle inequality.*`divergence = True`"):
        check_metric(metric)


@pytest.mark.parametrize(
    ("name", "method"),
    [
        *[(name, method) for name in PEERS for method in ("dist", "pairwise", "mean")],
        *[("bures_wasserstein", method) for method in ("log", "exp", "geodesic", "mlr_logits")],
    ],
)
def test_gradients_at_repeated_eigenvalues(name, method):
    metric, V = riemcl.create("metric", name), 0.1 * symmetric(normal(2, 3, 3))
    X = torch.diag_embed(tensor([[1, 1, 1], [2, 2, 0.5]]))
    Y = torch.stack([3 * X[0], matrices(1, 3)[0]])
    special = {"exp": (X, V), "mean": (torch.cat([X, Y]),), "mlr_logits": (Y, X, V)}

    def function(*given):
        return getattr(metric, method)(*map(symmetric, given), *[0.3] * (method == "geodesic"))

    leaves = [one.clone().requires_grad_() for one in special.get(method, (X, Y))]
    assert torch.autograd.gradcheck(function, leaves, atol=1e-6, rtol=1e-5, fast_mode=True)


@each_metric
def test_identical_matrices_are_at_distance_zero_and_are_their_own_mean(name):
    metric = riemcl.create("metric", name)
    X = torch.cat([matrices(3, 4), torch.eye(4)[None]]).requires_grad_()
    distances = metric.dist(X, X.detach().clone())
    assert distances.max() < 1e-13
    assert torch.autograd.grad(distances.sum(), X)[0].isfinite().all()
    assert_close(metric.mean(X[:1].expand(3, -1, -1)), X[0], 1e-12)


@each_metric
@pytest.mark.parametrize("scale", [1e-12, 1e12])
def test_ill_conditioned_matrices_in_any_unit(name, scale):
    metric, X = riemcl.create("metric", name), matrices(10, 5, 1e8)
    unit = scale**0.5 if name == "bures_wasserstein" else 1
    scaled = (scale * X).requires_grad_()
    distances = metric.dist(scaled[:5], scaled[5:])
    assert_close(distances, unit * metric.dist(X[:5], X[5:]), 1e-6)
    assert torch.autograd.grad(distances.sum(), scaled)[0].isfinite().all()
    centre = metric.mean(scaled.detach()).requires_grad_()
    pulls = [torch.autograd.grad(metric.squared_dist(centre, x), centre)[0] for x in scaled]
    pulls = symmetric(torch.stack(pulls))
    assert pulls.mean(0).norm() <= 1e-6 * pulls.flatten(1).norm(dim=1).mean()


def test_stein_is_finite_where_rounding_hid_an_eigenvalue():
    X = torch.diag_embed(tensor([[1, -1e-18], [1, 2]])).requires_grad_()
    distances = riemcl.create("metric", "stein").squared_dist(X, torch.eye(2).double())
    assert_close(distances[1], tensor(1.5 / 2**0.5).log(), 1e-12)
    assert torch.autograd.grad(distances.sum(), X)[0].isfinite().all()


@pytest.mark.parametrize("name", ["stein", "jeffrey"])
def test_batch_norm_under_a_divergence(name):
    norm, X = nn.BatchNorm(4, name).double(), 5 * matrices(12, 4)
    norm(2 * X)
    assert_close(norm.metric.mean(norm(X)), torch.eye(4), 2e-2)
    assert_close(norm.mean, 1.9 * norm.metric.mean(X), 2e-2)
