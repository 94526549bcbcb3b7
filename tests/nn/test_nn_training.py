"""riemcl.nn in a user's own training loop, in float32."""

import copy
import pickle
from functools import partial

import pytest
import torch
from maths_helpers import assert_close, matrices
from torch.nn.functional import cross_entropy

from riemcl import nn

METRICS = ["lem", "lcm", "aim", "power_euclidean", "bures_wasserstein"]


def network(seed=0, metric="lem", norm="aim"):
    torch.manual_seed(seed)
    return torch.nn.Sequential(
        torch.nn.Conv1d(6, 8, 3),
        nn.Covariance(),
        nn.BiMap(8, 5),
        nn.BatchNorm(5, norm),
        nn.ReEig(),
        nn.SPDMLR(5, 3, metric=metric),
    )


@pytest.fixture
def data(signals):
    return torch.tensor(signals[0], dtype=torch.float32), torch.tensor(signals[1])


def train(net, optimizer, x, y, steps):
    for _ in range(steps):
        optimizer.zero_grad()
        cross_entropy(net(x), y).backward()
        optimizer.step()
    return net.eval()


def test_a_network_learns_under_adam_and_answers_alike_once_copied(data):
    (x, y), net = data, network()
    start = net[2].weight.detach()
    train(net, torch.optim.Adam(net.parameters(), 0.02), x[:30], y[:30], 40)
    logits, W = net(x[30:]), net[2].weight
    assert logits.dtype == torch.float32
    assert (logits.argmax(1) == y[30:]).float().mean() > 0.9
    assert (W - start).norm() > 0.1
    assert_close(W.T @ W, torch.eye(5), 1e-6)
    loaded = network(seed=1)
    loaded.load_state_dict(net.state_dict())
    for twin in (loaded.eval(), copy.deepcopy(net), pickle.loads(pickle.dumps(net))):
        assert twin(x[30:]).equal(logits)
    assert_close(net[1:](net[0](x[30])), logits[0], 1e-5)
    assert_close(net.to(torch.float64)(x[30:].double()), logits, 1e-4)


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize(
    "optimizer",
    [
        partial(torch.optim.Adam, lr=5.0),
        partial(torch.optim.AdamW, lr=1.0, weight_decay=1.0),
        partial(torch.optim.SGD, lr=3.0, momentum=0.9, weight_decay=0.1),
    ],
    ids=["adam", "adamw", "sgd"],
)
def test_large_steps_and_weight_decay_stay_on_the_manifolds(data, optimizer, metric):
    (x, y), net = data, network(metric=metric)
    train(net, optimizer(net.parameters()), x[:12], y[:12], 8)
    W = net[2].weight
    assert_close(W.T @ W, torch.eye(5), 1e-6)
    assert torch.linalg.eigvalsh(net[3].mean.double()).min() > 0
    assert net(x).isfinite().all()


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("scale", [1e-12, 1.0, 1e6])
def test_float32_matrices_that_rounding_made_indefinite(metric, scale):
    X = (scale * matrices(8, 12, 1e12)).float().requires_grad_()
    assert torch.linalg.eigvalsh(X).min() < 0
    head = nn.SPDMLR(12, 3, metric=metric)
    torch.nn.init.ones_(head.normals)
    labels = torch.arange(8) % 2
    for layer in (nn.LogEig(), nn.BatchNorm(12, metric), head):
        output = layer(X)
        assert output.dtype == torch.float32
        assert output.isfinite().all()
        assert torch.autograd.grad(output.sum(), X)[0].isfinite().all()
    assert torch.autograd.grad(nn.RML(metric=metric)(X, labels), X)[0].isfinite().all()


def test_mixed_precision_leaves_the_matrices_in_float32(data):
    net = network()
    torch.nn.init.normal_(net[-1].normals)
    with torch.autocast("cpu", torch.bfloat16):
        logits = net(data[0])
    logits.sum().backward()
    assert logits.dtype == torch.float32
    assert_close(logits, net(data[0]), 0.05)


def test_the_layers_follow_torchs_default_dtype():
    torch.set_default_dtype(torch.float64)
    try:
        state = network().state_dict()
    finally:
        torch.set_default_dtype(torch.float32)
    assert {value.dtype for value in state.values()} == {torch.float64}
    assert {value.dtype for value in network().state_dict().values()} == {torch.float32}
