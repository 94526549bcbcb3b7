"""Training steps: riemcl's real loop against the same network built from spd_learn's layers."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any

import geoopt
import numpy as np
import torch
from harness import Lap, Row, Side
from spd_learn.functional import matrix_exp, matrix_log
from spd_learn.models import TSMNet
from spd_learn.modules import BiMap, LogEig, ReEig
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, normalize

from riemcl.data.arrays import as_samples
from riemcl.experiment.fit.fitting import Fitted, fit_model
from riemcl.experiment.plan.completing import complete
from riemcl.experiment.plan.experiment import Experiment
from riemcl.job import Job, Progress
from riemcl.training.schedule import build_views

STEPS, THRESHOLD, SIGMA = 4, 1e-4, 0.5
DIMS = [400, 200, 100, 50]
Step = Callable[[], object]


def frames(count: int, length: int, size: int) -> np.ndarray:
    """Sets of vectors with a spectrum that decays as natural images' does."""
    rng = np.random.default_rng(0)
    mixing = (
        np.linalg.qr(rng.standard_normal((size, size)))[0] / np.arange(1, size + 1)[:, None] ** 0.6
    )
    return rng.standard_normal((count, length, size)) @ mixing


def covariances(count: int, length: int, size: int, ridge: float) -> np.ndarray:
    return np.stack([np.cov(x.T) + ridge * np.eye(size) for x in frames(count, length, size)])


class Case:
    """One config on generated data, with `STEPS` steps to an epoch."""

    def __init__(
        self, make: Callable[[int], np.ndarray], layout: Any, classes: int, settings: dict[str, Any]
    ) -> None:
        self.make, self.layout, self.classes = make, layout, classes
        self.stage = "pretrain" if settings["pretrain"] else "train"
        self.batch = np.arange(settings[self.stage]["batch_size"])
        self.settings = {"data": {"name": "arrays"}, "scale": "none", "device": "cpu"} | settings

    def experiment(self, epochs: int, steps: int) -> Experiment:
        count = steps * len(self.batch)
        samples = as_samples(self.make(count), self.layout, np.arange(count) % self.classes)
        return complete(
            self.settings | {self.stage: self.settings[self.stage] | {"epochs": epochs}}, samples
        )

    def ours(self) -> Side:
        def side(rounds: int, lap: Lap) -> None:
            class Laps(Progress):
                def epochs(self, stage: str, done: int, total: int, loss: float | None) -> None:
                    if loss is not None:
                        lap(STEPS)

            experiment = self.experiment(rounds, STEPS)
            fit_model(experiment, experiment.samples, Job(0, progress=Laps()))

        return side

    def start(self) -> Fitted:
        """The untrained model, whose weights and input the peer gets."""
        experiment = self.experiment(0, 1)
        return fit_model(experiment, experiment.samples, Job(0))

    def inputs(self, start: Fitted) -> list[Any]:
        views = build_views(
            getattr(start.model.config, self.stage), start.model.branches["main"].sizes
        )
        return start.feeds["main"].views(self.batch, views, torch.Generator().manual_seed(0))

    def labels(self) -> Tensor:
        return torch.from_numpy(self.batch % self.classes)


def _peer_spdnet(start: Fitted) -> nn.Module:
    """With geoopt's Euclidean Stiefel weights, which are faster than spd_learn's own parametrisation."""
    layers: list[nn.Module] = []
    for weight in start.model.encoder.get_submodule("weights").parameters():
        layer = BiMap(weight.shape[0], weight.shape[1], parametrized=False, dtype=torch.float64)
        layer.weight = geoopt.ManifoldParameter(
            weight.detach().clone(), manifold=geoopt.EuclideanStiefel()
        )
        layers += [layer, ReEig(THRESHOLD, dtype=torch.float64)]
    return nn.Sequential(*layers, LogEig(upper=True))


def _stepper(modules: list[nn.Module], loss: Callable[[], Tensor]) -> Step:
    optimizer = geoopt.optim.RiemannianAdam(nn.ModuleList(modules).parameters(), lr=1e-3)

    def step() -> None:
        optimizer.zero_grad()
        loss().backward()
        optimizer.step()

    return step


def _symcl_loss(anchors: Tensor, views: Tensor) -> Tensor:
    a, v = normalize(anchors), normalize(views)
    infonce = cross_entropy((a @ a.T).diagonal_scatter((a * v).sum(1)) / 0.2, torch.arange(len(a)))
    negatives = torch.cdist(anchors, anchors)[~torch.eye(len(a), dtype=torch.bool)].square()
    return (
        infonce
        + (anchors - views).square().sum(1).clamp_min(0.1).mean()
        + (10 - negatives).clamp_min(0).mean()
    )


def _peer_symcl(case: Case, draws_views: bool) -> Step:
    start = case.start()
    network, (anchors, views) = _peer_spdnet(start), (x.dense() for x in case.inputs(start))
    logs = matrix_log.apply(anchors) if draws_views else None

    def view() -> Tensor:
        if logs is None:
            return views
        noise = torch.randn(logs.shape).double()
        return matrix_exp.apply(logs + (noise + noise.mT) * SIGMA / (2 * logs.shape[-1]) ** 0.5)

    return _stepper([network], lambda: _symcl_loss(network(anchors), network(view())))


def _peer_supervised(case: Case) -> Step:
    start = case.start()
    network, x = _peer_spdnet(start), case.inputs(start)[0].dense()
    head = nn.Linear(start.model.branches["main"].sizes.feature_size, case.classes).double()
    return _stepper([network, head], lambda: cross_entropy(head(network(x)), case.labels()))


def _spdnet_outputs(case: Case) -> tuple[Tensor, Tensor]:
    start = case.start()
    x = case.inputs(start)[-1]
    ours, theirs = start.model.encoder(x, None).features, _peer_spdnet(start)(x.dense())
    return ours @ ours.T, theirs @ theirs.T  # the same whatever order each gives the triangle


def _peer_tsmnet(start: Fitted, classes: int) -> TSMNet:
    ours, peer = (
        start.model.encoder.state_dict(),
        TSMNet(start.model.branches["main"].sizes.size, n_outputs=classes).double(),
    )
    peer.cnn[0].weight.data.copy_(ours["temporal"][:, None, None])
    peer.cnn[1].weight.data.copy_(ours["spatial"][..., None])
    peer.spdnet[0] = BiMap(*ours["weight"].shape, parametrized=False, dtype=torch.float64)
    peer.spdnet[0].weight = geoopt.ManifoldParameter(
        ours["weight"].clone(), manifold=geoopt.EuclideanStiefel()
    )
    return peer


def _peer_tsmnet_step(case: Case) -> Step:
    start = case.start()
    peer, x = _peer_tsmnet(start, case.classes), case.inputs(start)[0].mT.contiguous()
    return _stepper([peer], lambda: cross_entropy(peer(x), case.labels()))


def _tsmnet_outputs(case: Case) -> tuple[Tensor, Tensor]:
    """Up to batch norm, whose running statistics differ by design. spd_learn's covariance is the biased one."""
    start = case.start()
    peer, x = _peer_tsmnet(start, case.classes), case.inputs(start)[0]
    theirs = peer.spdnet(peer.covpool(peer.cnn(x.mT[:, None])))
    ours = start.model.encoder(x, start.feeds["main"].domains_of(case.batch)).taps["bimap_output"]
    return ours / ours.norm(), theirs / theirs.norm()


def _sets(length: int, dims: list[int], stages: dict[str, Any]) -> Case:
    settings = {
        "descriptor": {"name": "covariance", "ridge_absolute": 1e-5},
        "encoder": {"name": "spdnet", "dims": dims},
    }
    return Case(
        cache(partial(frames, length=length, size=dims[0])), "time_channels", 47, settings | stages
    )


def _symcl(title: str, length: int, support: str, dims: list[int] = DIMS, rounds: int = 7) -> Row:
    pretrain = {
        "batch_size": 64,
        "views": "one",
        "augmentations": {"tp": {"sigma": SIGMA, "support": support}},
        "losses": {"infonce": {}, "rml": {}},
    }
    case = _sets(length, dims, {"pretrain": pretrain, "train": None})
    peer = partial(_peer_symcl, case, support == "full")
    return Row(title, case.ours, peer, partial(_spdnet_outputs, case), rounds)


def _supervised(title: str, case: Case, peer_steps: int = 1) -> Row:
    peer, outputs = partial(_peer_supervised, case), partial(_spdnet_outputs, case)
    return Row(title, case.ours, peer, outputs, peer_steps=peer_steps)


def _with_labels(batch: int) -> dict[str, Any]:
    return {
        "pretrain": None,
        "train": {"batch_size": batch, "head": {"name": "logeig"}, "freeze_encoder": False},
    }


def _matrices(length: int, dims: list[int], ridge: float, classes: int, batch: int) -> Case:
    settings = {
        "descriptor": {"name": "precomputed", "ridge": 0},
        "encoder": {"name": "spdnet", "dims": dims},
    }
    make = partial(covariances, length=length, size=dims[0], ridge=ridge)
    return Case(make, "spd", classes, settings | _with_labels(batch))


def _tsmnet() -> Row:
    settings = {"descriptor": {"name": "covariance"}, "encoder": {"name": "tsmnet"}} | _with_labels(
        50
    )
    case = Case(partial(frames, length=500, size=30), "time_channels", 3, settings)
    title = "TSMNet step, 30 channels, 500 samples, batch 50"
    return Row(
        title,
        case.ours,
        partial(_peer_tsmnet_step, case),
        partial(_tsmnet_outputs, case),
        peer_steps=4,
    )


ROWS = {
    "symcl40": _symcl("SymCL step, signal TP, 40 frames", 40, "signal"),
    "symcl150": _symcl("SymCL step, signal TP, 150 frames", 150, "signal", rounds=5),
    "symcl_full": _symcl("SymCL step, full TP, both sides drawing views", 40, "full", rounds=3),
    "supervised40": _supervised("supervised step, 40 frames", _sets(40, DIMS, _with_labels(64))),
    "full_rank": _supervised(
        "supervised step, full rank above the threshold", _matrices(500, DIMS, 1e-3, 47, 64)
    ),
    "clamped": _supervised(
        "supervised step, 93-70-30, batch 30, 117 classes, clamped",
        _matrices(40, [93, 70, 30], 1e-5, 117, 30),
        4,
    ),
    "tsmnet": _tsmnet(),
    "wide": _symcl(
        "SymCL step, signal TP, 40 frames, 1600-400-100-50",
        40,
        "signal",
        [1600, 400, 100, 50],
        2,
    ),
}
