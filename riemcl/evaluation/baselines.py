"""The two classifiers without a network: tangent-space logistic regression, and minimum distance to the mean."""

from collections.abc import Callable, Iterable
from functools import reduce
from operator import add

import numpy as np
import torch
from sklearn.linear_model import LogisticRegression
from threadpoolctl import threadpool_limits
from torch import Tensor

from riemcl import spd
from riemcl.spd.dense import eigvalsh
from riemcl.spd.karcher import square_root_factor, whitener_of_mean
from riemcl.training.convex import principal_axes

Stored = spd.Dense | spd.LowRank
# The norm of the mean tangent vector at which a baseline's mean is close enough.
_TOLERANCE = 1e-2


def _forgetful(batch: Stored) -> Stored:
    """A copy to work on, so that the batch does not keep its n×n results."""
    return batch.scaled(torch.ones_like(batch.floor))


def _roots(batches: Iterable[Stored]) -> Tensor:
    return torch.cat([square_root_factor(_forgetful(batch).dense()) for batch in batches])


def _mean_whitener(batches: list[Stored]) -> Tensor:
    mean_log = None
    if all(isinstance(batch, spd.LowRank) for batch in batches):
        mean_log = reduce(add, (spd.logm(_forgetful(batch)).sum(0) for batch in batches)) / sum(
            map(len, batches)
        )
    return whitener_of_mean(_roots(batches), _TOLERANCE, mean_log=mean_log)


def _log_vectors(batch: Stored) -> Tensor:
    return spd.vectorize(spd.logm(_forgetful(batch)))


def tangent(
    train: list[Stored], labels: np.ndarray, test: Iterable[Stored], metric: str
) -> np.ndarray:
    """Logistic regression with C = 1 in the tangent space at the training mean, as pyRiemann's TSClassifier."""
    to_vectors: Callable[[Stored], Tensor] = _log_vectors
    if metric == "aim":
        whitener = _mean_whitener(train)

        def to_vectors(batch: Stored) -> Tensor:
            return spd.vectorize(spd.gram_function(whitener @ _roots([batch]), spd.Log()))

    vectors = torch.cat([to_vectors(batch) for batch in train])
    center = vectors.mean(0)
    axes = principal_axes(vectors.sub_(center))
    if not axes.shape[1]:
        axes = center.new_zeros(len(center), 1)
    queries = torch.cat([(to_vectors(batch) - center) @ axes for batch in test])
    with threadpool_limits(1, "blas"):
        classifier = LogisticRegression(max_iter=2000).fit((vectors @ axes).cpu().numpy(), labels)
    return classifier.predict(queries.cpu().numpy())


def _whitened_squared_distances(whitened: Tensor) -> Tensor:
    values = eigvalsh(whitened)
    return (
        torch.maximum(values, values[:, -1:] * torch.finfo(values.dtype).eps).log().square().sum(1)
    )


class _DenseMean:
    def __init__(self, members: list[Stored]) -> None:
        self.whitener = _mean_whitener(members)

    def squared_distances(self, batch: Stored) -> Tensor:
        return _whitened_squared_distances(
            self.whitener @ _forgetful(batch).dense() @ self.whitener.mT
        )


class _SpanMean:
    """The mean of low-rank matrices, found in the span of their rows. Outside it, the mean is a multiple of I."""

    def __init__(self, members: list[spd.LowRank]) -> None:
        self.span = torch.linalg.qr(torch.cat([batch.rows.flatten(0, 1) for batch in members]).mT).Q
        self.whitener = _mean_whitener(
            [spd.Dense(batch.project(self.span).dense()) for batch in members]
        )
        self.shift = torch.cat([batch.shift for batch in members]).log().mean().exp()

    def squared_distances(self, batch: Stored) -> Tensor:
        assert isinstance(batch, spd.LowRank)
        inside = batch.rows @ self.span
        outside = torch.linalg.qr((batch.rows - inside @ self.span.mT).mT, mode="r").R.mT
        rows = torch.cat([inside @ self.whitener.mT, outside / self.shift.sqrt()], 2)
        extra = torch.eye(outside.shape[2]).to(rows) / self.shift
        ridge = batch.shift[:, None, None] * torch.block_diag(
            self.whitener @ self.whitener.mT, extra
        )
        untouched = (batch.size - rows.shape[2]) * (batch.shift / self.shift).log().square()
        return _whitened_squared_distances(rows.mT @ rows + ridge) + untouched


def _class_mean(members: list[Stored], test: list[Stored]) -> _DenseMean | _SpanMean:
    low_rank = [
        batch for batch in members + test if isinstance(batch, spd.LowRank) and batch.core is None
    ]
    if len(low_rank) == len(members + test):
        own, others = low_rank[: len(members)], low_rank[len(members) :]
        rank = sum(len(batch) * batch.rows.shape[1] for batch in own) + max(
            b.rows.shape[1] for b in others
        )
        if rank < own[0].size:
            return _SpanMean(own)
    return _DenseMean(members)


def mdm(by_class: Iterable[list[Stored]], test: list[Stored], metric: str) -> np.ndarray:
    """The position of the nearest class mean."""
    if metric == "aim":
        means = (_class_mean(members, test) for members in by_class)
        distances = torch.stack(
            [torch.cat([mean.squared_distances(batch) for batch in test]) for mean in means], 1
        )
    else:
        centers = torch.stack(
            [torch.cat([_log_vectors(batch) for batch in members]).mean(0) for members in by_class]
        )
        distances = torch.cat(
            [spd.squared_distances(_log_vectors(batch), centers) for batch in test]
        )
    return distances.argmin(1).cpu().numpy()
