"""The conformance check for metrics."""

import torch
from torch import Tensor

from riemcl import spd
from riemcl.interfaces.metric import Metric, PullbackMetric
from riemcl.testing._checker import Checker


def check_metric(metric: Metric, *, size: int = 4) -> None:
    """Checks the distance's axioms and gradients, and that each optional method agrees with the distance.

    Args:
        metric: An instance. If it sets `divergence`, the triangle inequality is not checked.
        size: The size of the matrices that it is tried on.

    Raises:
        AssertionError: Names the metric and what it broke.
    """
    check = Checker(metric, Metric)
    X, Y = check.matrices(6, size), check.matrices(6, size)
    originals = X.clone(), Y.clone()
    if isinstance(metric, PullbackMetric):
        with check.running("phi or phi_inverse"):
            check.tensor(metric.phi(X), X.shape, "phi(X)")
            check.close(
                metric.phi_inverse(metric.phi(X)), originals[0], "phi_inverse does not undo phi"
            )
    for method, check_method in _CHECKS.items():
        if metric.has(method):
            with check.running(method):
                check_method(check, metric, X, Y)
            check.that(
                X.equal(originals[0]) and Y.equal(originals[1]),
                f"{method} changed its arguments in place",
            )


def _distance(check: Checker, metric: Metric, X: Tensor, Y: Tensor) -> None:
    squared = metric.squared_dist(X, Y)
    check.tensor(squared, X.shape[:1], "squared_dist of two batches")
    check.that((squared > 0).all(), "squared_dist must be positive between different matrices")
    check.close(metric.squared_dist(X, X), 0 * squared, "squared_dist(X, X) is not 0")
    check.close(metric.squared_dist(Y, X), squared, "squared_dist is not symmetric")
    table = torch.stack([torch.stack([metric.squared_dist(x, y) for y in Y]) for x in X])
    check.close(
        metric.squared_dist(X[:, None], Y[None]),
        table,
        "squared_dist does not broadcast over leading axes",
    )
    check.close(metric.pairwise(X, Y), table, "pairwise disagrees with squared_dist")
    check.close(metric.paired(X, Y), squared, "paired disagrees with squared_dist")
    if not metric.divergence:
        _triangles(check, metric, X, Y)
    identity = spd.identity_like(X).expand_as(X)
    for first, second, where in (
        (X, Y, ""),
        (identity, Y, " at the identity"),
        (X, X, " between equal matrices"),
    ):
        leaves = [first.clone().requires_grad_(), second.clone().requires_grad_()]
        check.gradients(metric.squared_dist(*leaves), leaves, f"squared_dist{where}")
    check.slope(lambda moved: metric.squared_dist(moved, Y), X, "squared_dist")


def _triangles(check: Checker, metric: Metric, X: Tensor, Y: Tensor) -> None:
    # A point between two others is where a distance that was squared twice shows.
    for between in ((X + Y) / 2, X.roll(1, 0)):
        detour = metric.dist(X, between) + metric.dist(between, Y)
        check.that(
            (metric.dist(X, Y) <= detour * (1 + 1e-9)).all(),
            "dist breaks the triangle inequality. If it is meant to, set `divergence = True`",
        )


def _mean(check: Checker, metric: Metric, X: Tensor, Y: Tensor) -> None:
    mean = metric.mean(X).detach()
    check.tensor(mean, X.shape[1:], "the mean")
    check.positive_definite(mean, "the mean")
    (gradient,) = torch.autograd.grad(metric.squared_dist(mean.requires_grad_(), X).mean(), mean)
    check.close(
        spd.sym(gradient), 0 * gradient, "the mean does not minimise the sum of squared distances"
    )
    check.close(
        metric.recenter(mean, mean), spd.identity_like(mean), "recenter(P, P) is not the identity"
    )


def _exp(check: Checker, metric: Metric, X: Tensor, Y: Tensor) -> None:
    check.close(metric.exp(X, 0 * X), X, "exp(P, 0) is not P")


def _log(check: Checker, metric: Metric, X: Tensor, Y: Tensor) -> None:
    tangents = metric.log(X, Y)
    check.tensor(tangents, X.shape, "log(P, X)")
    check.close(metric.log(X, X), 0 * X, "log(P, P) is not 0")
    if metric.has("exp"):
        check.close(metric.exp(X, tangents), Y, "exp does not undo log")


def _geodesic(check: Checker, metric: Metric, X: Tensor, Y: Tensor) -> None:
    point, whole = metric.geodesic(X, Y, 0.3), metric.dist(X, Y)
    check.tensor(point, X.shape, "geodesic(X, Y, t)")
    parts = torch.stack([metric.dist(X, point), metric.dist(point, Y)])
    check.close(
        parts,
        torch.stack([0.3 * whole, 0.7 * whole]),
        "geodesic(X, Y, t) is not a fraction t of the way",
    )


def _logits(check: Checker, metric: Metric, X: Tensor, Y: Tensor) -> None:
    P, A = Y[:3], spd.sym(check.normal(*Y[:3].shape))
    logits = metric.mlr_logits(X, P, A)
    check.tensor(logits, (len(X), 3), "mlr_logits")
    check.close(
        metric.mlr_logits(P, P, A).diagonal(),
        0 * logits[0],
        "mlr_logits is not 0 at a hyperplane's own point",
    )
    check.close(metric.mlr_logits(X, P, -2 * A), -2 * logits, "mlr_logits is not linear in A")
    # A head starts with every P at the identity.
    leaves = [one.clone().requires_grad_() for one in (X, spd.identity_like(P).expand_as(P), A)]
    check.gradients(metric.mlr_logits(*leaves), leaves, "mlr_logits at P = I")


_CHECKS = {
    "squared_dist": _distance,
    "mean": _mean,
    "exp": _exp,
    "log": _log,
    "geodesic": _geodesic,
    "mlr_logits": _logits,
}
