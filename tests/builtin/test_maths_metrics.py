"""Seeded property tests of the metrics."""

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
from pyriemann.geometry import distance, geodesic, mean, tangentspace

import riemcl

SIZE = 5


def accurate_range(options):
    """A mild condition number, and the largest at which results are promised to 1e-6."""
    return 3.0, 1e4 ** (1 / max(1, abs(options.get("theta", 1))))


def triples(options):
    for seed, condition in enumerate(accurate_range(options)):
        yield matrices(60, SIZE, condition, seed).split(20)


@every_metric
def test_symmetry_and_the_triangle_inequality(name, options):
    metric = riemcl.create("metric", name, **options)
    for X, Y, Z in triples(options):
        torch.testing.assert_close(metric.dist(X, Y), metric.dist(Y, X), rtol=1e-6, atol=0)
        for between in (Z, (X + Y) / 2):
            assert (
                metric.dist(X, Y)
                <= (metric.dist(X, between) + metric.dist(between, Y)) * (1 + 1e-6)
            ).all()


@every_metric
def test_exp_undoes_log(name, options):
    metric = riemcl.create("metric", name, **options)
    # Under X ↦ X⁻¹, rounding the tangent vector to float64 already moves its end by 1e-5 at a condition of 1e4.
    conditions = (
        (3.0, 2e3)
        if (name, options) == ("power_euclidean", {"theta": -1})
        else accurate_range(options)
    )
    for seed, condition in enumerate(conditions):
        X, Y = matrices(40, SIZE, condition, seed).split(20)
        assert_close(metric.exp(X, metric.log(X, Y)), Y, 1e-6)


@every_metric
def test_exp_and_log_follow_the_geodesic(name, options):
    metric = riemcl.create("metric", name, **options)
    for X, Y, _ in triples(options):
        V, point = metric.log(X, Y), metric.geodesic(X, Y, 0.3)
        assert_close(V, V.mT, 1e-6)
        assert_close(metric.exp(X, 0.3 * V), point, 1e-6)
        torch.testing.assert_close(
            metric.dist(X, point), 0.3 * metric.dist(X, Y), rtol=1e-6, atol=0
        )
        torch.testing.assert_close(
            metric.dist(point, Y), 0.7 * metric.dist(X, Y), rtol=1e-6, atol=0
        )


@every_metric
def test_log_is_the_velocity_of_the_geodesic(name, options):
    metric = riemcl.create("metric", name, **options)
    X, Y = matrices(8, SIZE).split(4)
    assert_close(
        metric.log(X, Y), (metric.geodesic(X, Y, 1e-5) - metric.geodesic(X, Y, -1e-5)) / 2e-5, 1e-6
    )


@every_metric
def test_the_mean_is_stationary(name, options):
    metric = riemcl.create("metric", name, **options)
    for X, _, _ in triples(options):
        centre = metric.mean(X).requires_grad_()
        pulls = torch.stack(
            [torch.autograd.grad(metric.squared_dist(centre, one), centre)[0] for one in X]
        )
        for vectors in (symmetric(pulls), metric.log(centre.detach(), X)):
            assert vectors.mean(0).norm() <= 1e-6 * vectors.flatten(1).norm(dim=1).mean()


@every_metric
def test_invariances(name, options):
    metric, theta = (
        riemcl.create("metric", name, **options),
        options.get("theta", 0.5 if "power" in name else 1),
    )
    Q, G = rotations(SIZE, SIZE), torch.eye(SIZE) + 0.2 * normal(SIZE, SIZE)

    def in_power(change):
        return lambda X: spectral(
            change(spectral(X, lambda x: x**theta)), lambda x: x ** (1 / theta)
        )

    def cholesky_translation(X):
        L = torch.linalg.cholesky(X)
        L = (
            L.tril(-1)
            + 0.1 * G.tril(-1)
            + torch.diag_embed(L.diagonal(dim1=1, dim2=2) * G.diagonal())
        )
        return L @ L.mT

    rotation, scaling, inversion = (lambda X: Q @ X @ Q.T), (lambda X: 7 * X), torch.linalg.inv
    isometries = {
        "lem": [
            rotation,
            scaling,
            inversion,
            lambda X: spectral(spectral(X, np.log) + symmetric(G), np.exp),
        ],
        "aim": [rotation, scaling, inversion, in_power(lambda X: G @ X @ G.T)],
        "lcm": [in_power(cholesky_translation)],
        "power_euclidean": [rotation, in_power(lambda X: X + G @ G.T)],
    }
    for X, Y, _ in triples(options):
        for move in isometries[name]:
            torch.testing.assert_close(
                metric.dist(move(X), move(Y)), metric.dist(X, Y), rtol=1e-6, atol=0
            )


@every_metric
@pytest.mark.parametrize("condition", [1e6, 1e8])
def test_finite_when_ill_conditioned(name, options, condition):
    metric = riemcl.create("metric", name, **options)
    X, Y = (part.requires_grad_() for part in matrices(20, SIZE, condition).split(10))
    results = {
        "dist": metric.dist(X, Y),
        "log": metric.log(X, Y),
        "exp": metric.exp(X, metric.log(X, Y)),
        "geodesic": metric.geodesic(X, Y, 0.3),
        "mean": metric.mean(X),
        "batch_mean": metric.batch_mean(X),
        "logits": metric.mlr_logits(X, Y, symmetric(normal(*Y.shape))),
    }
    assert [key for key, value in results.items() if not value.isfinite().all()] == []
    for key in ("dist", "batch_mean", "logits"):
        assert torch.autograd.grad(results[key].sum(), X)[0].isfinite().all(), key


@pytest.mark.parametrize("theta", [2.0, -2.0])
@pytest.mark.parametrize("size", [2, 5])
def test_aim_is_finite_where_the_power_has_no_digits_left(theta, size):
    metric, (X, Y) = (
        riemcl.create("metric", "aim", theta=theta),
        matrices(60, size, 1e8, size).split(30),
    )
    for value in (
        metric.dist(X[:, None], Y),
        metric.mean(X),
        metric.batch_mean(X),
        metric.mlr_logits(X, Y, X),
    ):
        assert value.isfinite().all()


@every_metric
@pytest.mark.parametrize("method", ["dist", "log", "exp", "geodesic", "mean", "mlr_logits"])
def test_gradients(name, options, method):
    metric = riemcl.create("metric", name, **options)
    X, Y = matrices(4, 3, 3.0).split(2)
    X[0] = torch.eye(3)
    V = 0.1 * symmetric(normal(2, 3, 3))
    arguments = {"exp": (X, V), "mean": (torch.cat([X, Y]),), "mlr_logits": (Y, X, V)}.get(
        method, (X, Y)
    )

    def function(*given):
        return getattr(metric, method)(*map(symmetric, given), *[0.3] * (method == "geodesic"))

    leaves = [one.clone().requires_grad_() for one in arguments]
    assert torch.autograd.gradcheck(function, leaves, atol=1e-7, rtol=1e-5, fast_mode=True)


@pytest.mark.parametrize(
    ("name", "theirs"), [("lem", "logeuclid"), ("aim", "riemann"), ("lcm", "logchol")]
)
def test_against_pyriemann(name, theirs):
    metric = riemcl.create("metric", name)
    X, P = matrices(9, SIZE, 100.0), matrices(1, SIZE, 100.0, seed=1)[0]
    x, p = X.numpy(), P.numpy()
    assert_close(metric.dist(X, P), getattr(distance, f"distance_{theirs}")(x, p), 1e-9)
    assert_close(
        metric.geodesic(P, X[0], 0.3), getattr(geodesic, f"geodesic_{theirs}")(p, x[0], 0.3), 1e-9
    )
    settings = {"tol": 1e-12, "maxiter": 500} if name == "aim" else {}
    assert_close(metric.mean(X), getattr(mean, f"mean_{theirs}")(x, **settings), 1e-8)
    # pyRiemann's affine-invariant tangent vectors are whitened unless asked otherwise.
    at_log, at_exp = ({"C12": True}, {"Cm12": True}) if name == "aim" else ({}, {})
    V = getattr(tangentspace, f"log_map_{theirs}")(x, p, **at_log)
    assert_close(metric.log(P, X), V, 1e-9)
    expected = getattr(tangentspace, f"exp_map_{theirs}")(V / 2, p, **at_exp)
    assert_close(metric.exp(P, tensor(V / 2)), expected, 1e-9)


@pytest.mark.parametrize("theta", [0.5, -1.0, 1.5])
def test_power_euclidean_against_pyriemann(theta):
    metric, X = riemcl.create("metric", "power_euclidean", theta=theta), matrices(6, SIZE, 100.0)
    assert_close(
        metric.dist(X[:3], X[3:]),
        distance.distance_poweuclid(X[:3].numpy(), X[3:].numpy(), theta),
        1e-9,
    )
    assert_close(metric.mean(X), mean.mean_poweuclid(X.numpy(), theta), 1e-9)


@pytest.mark.parametrize(
    ("name", "options", "valid"),
    [
        *[
            (name, {"theta": 0}, "theta: expected any number but 0")
            for name in ("lcm", "aim", "power_euclidean")
        ],
        *[
            (name, {"alpha": 0}, "alpha: expected greater than 0")
            for name in ("lem", "aim", "power_euclidean")
        ],
        *[
            (name, {"beta": -0.25}, "above -alpha/n = -0.25")
            for name in ("lem", "aim", "power_euclidean")
        ],
    ],
)
def test_invalid_parameters_are_refused_with_the_valid_range(name, options, valid):
    with pytest.raises(riemcl.UserError, match=valid):
        riemcl.create("metric", name, **options).dist(*matrices(2, 4))
    with pytest.raises(riemcl.UserError, match=valid):
        riemcl.create("head", "spd_mlr", size=4, classes=2, metric={"name": name, **options})


@pytest.mark.parametrize("theta", [0.5, 1.0, -1.0])
def test_the_power_maps_exp_says_when_it_leaves_the_manifold(theta):
    metric, identity = (
        riemcl.create("metric", "power_euclidean", theta=theta),
        torch.eye(2).double(),
    )
    assert_close(
        metric.exp(identity, -0.9 / theta * identity), 0.1 ** (1 / theta) * identity, 1e-12
    )
    with pytest.raises(riemcl.UserError, match="leaves the SPD manifold"):
        metric.exp(identity, tensor([[-1.1 / theta, 0], [0, 0]]))
