"""Batches of symmetric matrices that put work off until it is needed, and often drop it."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Sequence
from functools import cached_property
from typing import Any, Self, TypeVar

import torch
from torch import Tensor

from riemcl.spd.dense import Congruence, Spectral, eigh, exceeds, trace
from riemcl.spd.scalars import Clamp, ScalarFunction

T = TypeVar("T")
_LARGE = 200
Factors = tuple[Tensor, ...]


class Batch(ABC):
    """B symmetric n×n matrices, in whatever form is cheapest. Provisional.

    `floor` (B,) is a lower bound on each matrix's eigenvalues, −inf where none is known.
    """

    size: int
    floor: Tensor

    def __len__(self) -> int:
        return len(self.floor)

    @cached_property
    def _results(self) -> dict[Hashable, Any]:
        return {}

    def _once(self, key: Hashable, compute: Callable[[], T]) -> T:
        if key not in self._results:
            self._results[key] = compute()
        return self._results[key]

    def dense(self) -> Tensor:
        """The (B, n, n) tensor."""
        return self._once("dense", lambda: self.evaluated()._dense())

    def map(self, f: ScalarFunction) -> Batch:
        """f applied to the eigenvalues."""
        return self._once(f, lambda: self._map(f))

    def project(self, W: Tensor) -> Batch:
        """BiMap: WᵀXW, for W with orthonormal columns."""
        return _Projected(self, (W,))

    def congruent(self, W: Tensor) -> Batch:
        """WᵀXW, for any invertible W."""
        return Dense(Congruence.apply(self.dense(), W))

    def clamp(self, threshold: float) -> Batch:
        """ReEig: eigenvalues raised to the threshold."""
        return self if bool((self.floor >= threshold).all()) else _Clamped(self, threshold)

    def tested_against(self, threshold: float) -> Batch:
        """The same matrices, with `floor` raised to the threshold where that is cheap to prove."""
        return self

    def trace(self) -> Tensor:
        return trace(self.dense())

    def normalized_sum(self) -> Tensor:
        """The sum (n, n) of the matrices, each divided by its trace."""
        return torch.tensordot(1 / self.trace(), self.dense(), 1)

    def evaluated(self) -> Batch:
        """The same matrices, with nothing put off."""
        return self

    def _dense(self) -> Tensor:
        return self.dense()

    def _map(self, f: ScalarFunction) -> Batch:
        return self.evaluated().map(f)

    def _project(self, W: Tensor, factors: Factors) -> Batch:
        """`factors` are the weights whose product is W."""
        return self.evaluated()._project(W, factors)

    def _clamp(self, threshold: float) -> Batch:
        return self.map(Clamp(threshold))


class Stored(Batch):
    """A batch that holds its numbers. Rows taken from it share its decompositions."""

    _source: tuple[Self, Tensor] | None = None

    @abstractmethod
    def _rows(self, index: Tensor) -> Self: ...

    @abstractmethod
    def scaled(self, factors: Tensor) -> Self:
        """Each matrix times its positive factor."""

    @abstractmethod
    def to(self, dtype: torch.dtype) -> Self: ...

    def __getitem__(self, index: Tensor) -> Self:
        rows = self._rows(index)
        rows._source = (self, index)
        return rows

    def _shared(self, key: Hashable, compute: Callable[[Self], tuple[Tensor, ...]]) -> tuple[Tensor, ...]:
        """Per-matrix results, computed once for the whole batch that these rows came from."""
        if self._source is None:
            return self._once(key, lambda: compute(self))
        whole, index = self._source
        return self._once(key, lambda: tuple(part[index] for part in whole._shared(key, compute)))

    def _floor_after(self, f: ScalarFunction) -> Tensor:
        if isinstance(f, Clamp) and f.then is None:
            return f(self.floor)
        return torch.full_like(self.floor, -torch.inf)


class Dense(Stored):
    """A batch held as its (B, n, n) tensor."""

    def __init__(self, matrices: Tensor, floor: Tensor | None = None) -> None:
        self.matrices = matrices
        self.size = matrices.shape[-1]
        self.floor = matrices.new_full(matrices.shape[:1], -torch.inf) if floor is None else floor

    def spectrum(self) -> tuple[Tensor, ...]:
        """Eigenvalues (B, n) and eigenvectors (B, n, n), without gradients."""

        def decompose(batch: Dense) -> tuple[Tensor, ...]:
            values, vectors = eigh(batch.matrices)
            return torch.maximum(values, batch.floor[:, None]), vectors

        return self._shared("spectrum", decompose)

    def scaled(self, factors: Tensor) -> Dense:
        return Dense(self.matrices * factors[:, None, None], self.floor * factors)

    def to(self, dtype: torch.dtype) -> Dense:
        return self if dtype == self.floor.dtype else Dense(self.matrices.to(dtype), self.floor.to(dtype))

    def tested_against(self, threshold: float) -> Batch:
        if self._source is None or bool((self.floor >= threshold).all()):
            return self
        (above,) = self._shared(
            ("above", threshold),
            lambda whole: (torch.cat([exceeds(part, threshold) for part in whole.matrices.split(32)]),),
        )
        self.floor = torch.where(above, self.floor.clamp_min(threshold), self.floor)
        return self

    def _rows(self, index: Tensor) -> Dense:
        return _DenseRows(self.matrices, index, self.floor[index])

    def _dense(self) -> Tensor:
        return self.matrices

    def _map(self, f: ScalarFunction) -> Batch:
        return Dense(Spectral.apply(self.matrices, *self.spectrum(), f), self._floor_after(f))

    def _project(self, W: Tensor, factors: Factors) -> Batch:
        return Dense(Congruence.apply(self.matrices, W), self.floor)

    def _clamp(self, threshold: float) -> Batch:
        low = ~exceeds(self.matrices, threshold)
        if low.all():
            return self.map(Clamp(threshold))
        matrices = self.matrices
        if low.any():
            matrices = matrices.index_put((low,), Dense(matrices[low]).map(Clamp(threshold)).dense())
        return Dense(matrices, self.floor.clamp_min(threshold))


class _DenseRows(Dense):
    """Rows of a larger tensor. Copying a large matrix costs as much as its BiMap, so they stay where they are."""

    def __init__(self, whole: Tensor, index: Tensor, floor: Tensor) -> None:
        self._whole, self._index = whole, index
        self.size, self.floor = whole.shape[-1], floor

    @cached_property
    def matrices(self) -> Tensor:  # type: ignore[override]
        return self._whole.index_select(0, self._index)

    def _project(self, W: Tensor, factors: Factors) -> Batch:
        if self.size < _LARGE or self._whole.requires_grad or W.device.type != "cpu":
            return super()._project(W, factors)
        return Dense(Congruence.apply([self._whole[row] for row in self._index.tolist()], W), self.floor)


class _Projected(Batch):
    """BiMaps in a row multiply into one. They cannot lower the smallest eigenvalue, so the floor stays."""

    def __init__(self, inner: Batch, weights: Factors) -> None:
        self.inner, self.weights = inner, weights
        self.size, self.floor = weights[-1].shape[1], inner.floor

    def project(self, W: Tensor) -> Batch:
        return _Projected(self.inner, (*self.weights, W))

    def evaluated(self) -> Batch:
        def multiply() -> Batch:
            W = self.weights[0] if len(self.weights) == 1 else torch.linalg.multi_dot(self.weights)
            return self.inner._project(W, self.weights)

        return self._once("evaluated", multiply)


class _Clamped(Batch):
    """A ReEig, which shares one decomposition with a spectral function that follows it."""

    def __init__(self, inner: Batch, threshold: float) -> None:
        self.inner, self.threshold = inner, threshold
        self.size, self.floor = inner.size, inner.floor.clamp_min(threshold)

    def evaluated(self) -> Batch:
        return self._once("evaluated", lambda: self.inner.evaluated()._clamp(self.threshold))

    def _map(self, f: ScalarFunction) -> Batch:
        return self.inner.map(Clamp(self.threshold, then=f))


class Bucketed(Batch):
    """Parts of different ranks, so that short sets are not padded to the longest one.

    Matrix i of the batch is matrix `order[i]` of the parts laid end to end.
    """

    def __init__(self, parts: Sequence[Batch], order: Tensor) -> None:
        self.parts, self.order = parts, order
        self.size, self.floor = parts[0].size, torch.cat([part.floor for part in parts])[order]

    def _each(self, change: Callable[[Batch], Batch]) -> Batch:
        return Bucketed([change(part) for part in self.parts], self.order)

    def tested_against(self, threshold: float) -> Batch:
        return self._each(lambda part: part.tested_against(threshold))

    def normalized_sum(self) -> Tensor:
        return torch.stack([part.normalized_sum() for part in self.parts]).sum(0)

    def _dense(self) -> Tensor:
        return torch.cat([part.dense() for part in self.parts])[self.order]

    def _map(self, f: ScalarFunction) -> Batch:
        return self._each(lambda part: part.map(f))

    def _project(self, W: Tensor, factors: Factors) -> Batch:
        projected = Bucketed([part._project(W, factors) for part in self.parts], self.order)
        if all(isinstance(part, Dense) for part in projected.parts):
            return Dense(projected.dense(), projected.floor)
        return projected

    def _clamp(self, threshold: float) -> Batch:
        return self._each(lambda part: part.clamp(threshold).evaluated())


def as_batch(X: Tensor | Batch) -> Batch:
    return X if isinstance(X, Batch) else Dense(X)


def as_dense(X: Tensor | Batch) -> Tensor:
    return X.dense() if isinstance(X, Batch) else X
