"""Plugins as a stranger might write them: plain torch, dense tensors, and only what is required."""

from __future__ import annotations

from typing import TYPE_CHECKING

import torch
from torch import nn

import riemcl

if TYPE_CHECKING:
    from collections.abc import Sequence


class Stein(riemcl.Metric):
    def squared_dist(self, X, Y):
        return torch.logdet((X + Y) / 2) - (torch.logdet(X) + torch.logdet(Y)) / 2


class ScaledLog(riemcl.PullbackMetric):
    def __init__(self, factor: float = 1.0, notes: Sequence[str] = ()):
        self.factor = factor

    def phi(self, X):
        return self.factor * riemcl.spd.logm(X)

    def phi_inverse(self, Z):
        return riemcl.spd.expm(Z / self.factor)


class WeightedLog(ScaledLog):
    def __init__(self, alpha=1.0, **options):
        super().__init__(**options)
        self.alpha = alpha


class Unfinished(riemcl.PullbackMetric):
    def phi(self, X):
        return X


class Jitter(riemcl.Augmentation):
    stage = "raw"

    def __init__(self, amount=0.1):
        self.amount = amount

    def __call__(self, x, *, generator):
        assert type(x) is torch.Tensor and x.any(-1).all(), (
            "only dense tensors without padding were promised"
        )
        return x * (1 + self.amount * torch.randn(x.shape, generator=generator))


class DropFirst(Jitter):
    stage = "samples"

    def __call__(self, x, *, generator):
        return super().__call__(x[:, 1:], generator=generator)


class FeatureJitter(Jitter):
    stage = "features"


class Ridge(riemcl.Augmentation):
    stage = "spd"

    def __init__(self, size):
        self.identity = torch.eye(size)

    def __call__(self, x, *, generator):
        return x + torch.rand(len(x), 1, 1, generator=generator) * self.identity


class Bilinear(riemcl.Encoder):
    def __init__(self, size, width=3):
        super().__init__()
        self.output_size = width
        self.layer = nn.Linear(size, width, bias=False)

    def forward(self, x, domains):
        return riemcl.Encoding(self.layer(self.layer(x).mT) + 0.01 * torch.eye(self.output_size))


class Pooling(riemcl.Encoder):
    takes = "samples"
    output_size = 3

    def __init__(self, size: int):
        super().__init__()
        self.layer = nn.Linear(size, 3)

    def forward(self, x, domains):
        signals = self.layer(x)
        X = signals.mT @ signals / x.shape[1]
        return riemcl.Encoding(X, features=X.diagonal(0, 1, 2).log())


class Flat(riemcl.Head):
    def __init__(self, size, classes):
        super().__init__()
        self.layer = nn.Linear(size * size, classes)

    def forward(self, encoding):
        return self.layer(riemcl.spd.logm(encoding.spd).flatten(1))


class Hidden(riemcl.Head):
    def __init__(self, feature_size: int, classes: int, width: int = 16):
        super().__init__()
        self.layers = nn.Sequential(
            nn.Linear(feature_size, width), nn.Tanh(), nn.Linear(width, classes)
        )

    def forward(self, encoding):
        return self.layers(encoding.features)


class Agreement(riemcl.Loss):
    def forward(self, batch):
        return (batch.views[0].features - batch.views[-1].features).square().mean()


PLUGINS = {
    "metric": {
        "stein": Stein,
        "scaled_log": ScaledLog,
        "weighted_log": WeightedLog,
        "unfinished": Unfinished,
    },
    "augmentation": {
        "jitter": Jitter,
        "drop_first": DropFirst,
        "ridge": Ridge,
        "feature_jitter": FeatureJitter,
    },
    "encoder": {"bilinear": Bilinear, "pooling": Pooling},
    "head": {"flat": Flat, "hidden": Hidden},
    "loss": {"agreement": Agreement},
}


@riemcl.hookimpl
def riemcl_register(registry):
    for kind, plugins in PLUGINS.items():
        for name, cls in plugins.items():
            registry.add(kind, name, cls)
