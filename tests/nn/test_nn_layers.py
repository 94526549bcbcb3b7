"""Each layer of riemcl.nn against its formula."""

from itertools import pairwise

import numpy as np
import pytest
import torch
from maths_helpers import assert_close, matrices, normal, spectral, symmetric, tensor
from pyriemann.geometry.geodesic import geodesic_riemann
from pyriemann.geometry.mean import mean_riemann
from scipy.special import logsumexp

import riemcl
from riemcl import nn


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


@pytest.mark.parametrize("shape", [(4, 30), (2, 3, 4, 30), (5, 9, 4)])
def test_covariance_is_numpys_plus_the_ridge(shape):
    x, size = normal(*shape) + 3, shape[-2]
    plain = tensor([np.cov(one) for one in x.reshape(-1, *shape[-2:])])
    ridge = 0.01 * plain.diagonal(0, 1, 2).mean(1)[:, None, None] * torch.eye(size)
    assert_close(nn.Covariance(0.01)(x), (plain + ridge).reshape(*shape[:-1], size), 1e-12)


def test_spdnets_layers_with_any_leading_axes():
    X, bimap = matrices(6, 5, 100.0).reshape(2, 3, 5, 5), nn.BiMap(5, 3).double()
    W = bimap.weight
    assert_close(W.T @ W, torch.eye(3), 1e-14)
    for part in (X, X[0], X[0, 0]):
        assert_close(bimap(part), W.T @ part @ W, 1e-14)
        assert_close(nn.ReEig(0.5)(part), spectral(part, lambda x: x.clip(0.5)), 1e-13)
        assert_close(nn.LogEig()(part), spectral(part, np.log), 1e-13)
    vectors = nn.LogEig(vectorize=True)(X)
    assert vectors.shape == (2, 3, 15)
    assert_close(vectors.square().sum(-1), spectral(X, np.log).square().sum((-1, -2)), 1e-13)


def test_a_bimap_starts_from_an_assigned_weight():
    bimap, X = nn.BiMap(5, 3).double(), matrices(2, 5)
    bimap.offset.data += 1
    bimap.weight = torch.eye(5, 3)
    assert_close(bimap(X), X[:, :3, :3], 1e-14)


def test_batch_norm_centres_the_batch_and_keeps_a_running_mean():
    norm = nn.BatchNorm(4, momentum=0.25).double()
    first, second = (
        1e-9 * (matrices(12, 4, 2.0, seed) + matrices(1, 4, seed=7)) for seed in (0, 1)
    )
    moved = norm(first.reshape(3, 4, 4, 4)).detach().reshape(12, 4, 4)
    assert_close(mean_riemann(moved.numpy()), torch.eye(4), 1e-3)
    assert_close(norm.mean, mean_riemann(first.numpy()), 1e-3)
    norm(5 * second)
    means = mean_riemann(first.numpy()), mean_riemann(5 * second.numpy())
    assert_close(norm.mean, geodesic_riemann(*means, 0.25), 1e-3)
    running, whitener = norm.mean.clone(), spectral(norm.mean, lambda x: x**-0.5)
    assert_close(norm(first[0]), whitener @ first[0] @ whitener, 1e-12)
    assert_close(norm.eval()(first), whitener @ first @ whitener, 1e-12)
    assert norm.mean.equal(running)


@pytest.mark.parametrize("metric", ["lem", "aim"])
def test_spdmlr_is_the_signed_distance_to_each_hyperplane(metric):
    head, S = nn.SPDMLR(4, 3, metric=metric).double(), matrices(6, 4)
    P, A = matrices(3, 4, seed=1), symmetric(normal(3, 4, 4))
    head.load_state_dict({"points": spectral(P, np.log), "normals": A})
    if metric == "lem":
        offsets = spectral(S, np.log)[:, None] - spectral(P, np.log)
    else:
        whitener = spectral(P, lambda x: x**-0.5)
        offsets = spectral(whitener @ S[:, None] @ whitener, np.log)
    expected = (offsets * A).sum((-1, -2))
    assert_close(head(S.reshape(2, 3, 4, 4)), expected.reshape(2, 3, 3), 1e-12)
    assert_close(head(S[0]), expected[0], 1e-12)


def test_infonce():
    anchors, views = normal(5, 7), normal(5, 7, seed=1)
    a, v = ((z / z.norm(dim=1, keepdim=True)).numpy() for z in (anchors, views))
    rows = [[a[i] @ v[i], *(np.delete(a, i, 0) @ a[i])] for i in range(5)]
    expected = np.mean([logsumexp(np.array(row) / 0.2) - row[0] / 0.2 for row in rows])
    assert_close(nn.InfoNCE()(anchors, views), expected, 1e-12)


def test_rml_with_views_and_with_labels():
    X, Y, labels = matrices(5, 3), matrices(5, 3, seed=1), [0, 1, 0, 1, -1]
    logs, loss = spectral(X, np.log), nn.RML(4.0, 6.0)
    D = {(i, j): float((logs[i] - logs[j]).square().sum()) for i in range(5) for j in range(i)}

    def hinges(positives, negatives):
        return np.maximum(positives, 4).mean() + np.maximum(6 - np.array(negatives), 0).mean()

    to_views = (logs - spectral(Y, np.log)).square().sum((1, 2)).numpy()
    assert_close(loss(X, Y), hinges(to_views, list(D.values())), 1e-12)
    by_class = hinges([D[2, 0], D[3, 1]], [D[1, 0], D[2, 1], D[3, 0], D[3, 2]])
    assert_close(loss(X, torch.tensor(labels)), by_class, 1e-12)


def network(low_rank, *sizes, threshold):
    torch.manual_seed(0)
    layers = [nn.Covariance(0.01, low_rank=low_rank)]
    for n, m in pairwise(sizes):
        layers += [nn.BiMap(n, m), nn.ReEig(threshold)]
    return torch.nn.Sequential(*layers, nn.LogEig()).double()


@pytest.mark.parametrize("threshold", [1e-4, 0.05, 1.5])
@pytest.mark.parametrize("sizes", [(14,), (14, 10, 8), (14, 9, 3)])
@pytest.mark.parametrize("learned_input", [False, True])
def test_the_low_rank_path_gives_the_dense_output_and_gradients(sizes, threshold, learned_input):
    x, weights = normal(3, 14, 6).requires_grad_(learned_input), normal(3, sizes[-1], sizes[-1])
    results = []
    for low_rank in (True, False):
        net = network(low_rank, *sizes, threshold=threshold)
        leaves = [leaf for leaf in (x, *net.parameters()) if leaf.requires_grad]
        output = net(x)
        results.append([output, *(torch.autograd.grad(output, leaves, weights) if leaves else ())])
    for fast, plain in zip(*results, strict=True):
        torch.testing.assert_close(fast, plain, rtol=1e-7, atol=1e-8)


def test_40_frames_in_400_dimensions_meet_no_dense_decomposition(monkeypatch):
    sizes, eigh = [], torch.linalg.eigh
    monkeypatch.setattr(torch.linalg, "eigh", lambda X: sizes.append(X.shape[-1]) or eigh(X))
    net = network(True, 400, 200, 100, threshold=0.05).float()
    x = torch.randn(2, 400, 40, requires_grad=True)
    net(x).square().sum().backward()
    assert max(sizes) < 40
    assert x.grad.isfinite().all()


def test_the_gradient_of_a_whole_network():
    head = nn.SPDMLR(3, 2, metric="aim")
    head.normals.data.normal_()
    layers = nn.Covariance(0.1), nn.BiMap(4, 3), nn.BatchNorm(3), nn.ReEig(0.7), head
    net = torch.nn.Sequential(*layers).double()
    assert torch.autograd.gradcheck(net, normal(3, 4, 6).requires_grad_(), fast_mode=True)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: nn.Covariance()(torch.ones(5)), r"Covariance takes \(..., C, T\)"),
        (lambda: nn.Covariance()(torch.ones(2, 5, 1)), "T > 1"),
        (lambda: nn.Covariance(low_rank=True)(torch.ones(5, 3)), r"\(B, C, T\)"),
        (lambda: nn.BiMap(3, 4), "n ≥ m"),
        (lambda: nn.BiMap(4, 2)(torch.ones(4, 3, 4)), r"\(..., 4, 4\), not \(4, 3, 4\)"),
        (lambda: nn.ReEig()(torch.ones(2, 8)), r"ReEig takes matrices \(..., n, n\)"),
        (lambda: nn.LogEig()(torch.ones(4)), "LogEig takes matrices"),
        (lambda: nn.LogEig()(-torch.eye(3)), "not positive definite: put ReEig"),
        (lambda: nn.LogEig()(torch.eye(3) * torch.nan), "not finite"),
        (lambda: nn.BatchNorm(4)(torch.eye(1)), r"\(..., 4, 4\), not \(1, 1\)"),
        (lambda: nn.SPDMLR(2, 3)(torch.eye(4)), r"\(..., 2, 2\), not \(4, 4\)"),
        (lambda: nn.SPDMLR(2, 3, metric="lme"), "unknown metric"),
        (lambda: nn.InfoNCE()(torch.ones(4, 3), torch.ones(1, 3)), r"two tensors \(B, d\)"),
        (lambda: nn.RML()(matrices(4, 3), matrices(1, 3)), "one view for each of 4"),
        (lambda: nn.RML()(matrices(4, 3), torch.arange(3)), r"labels \(4,\)"),
    ],
)
def test_a_wrong_argument_is_an_error(call, message):
    with pytest.raises(riemcl.UserError, match=message):
        call()
