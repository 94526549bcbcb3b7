"""What defines each of SymCL's rivals, against a plain version."""

from itertools import combinations

import numpy as np
import pytest
import scipy.linalg
import torch
from baseline_parts import answers, part_of
from pyriemann.geometry.distance import distance_logdet, distance_riemann
from pyriemann.geometry.mean import mean_riemann
from torch.nn.functional import avg_pool2d

import riemcl
from riemcl import spd
from riemcl_builtin.baselines.rivals import _gated_metric, _spdml, mrmml, symnet
from riemcl_builtin.baselines.rivals._grassmann import leading_subspace, minimize
from riemcl_builtin.baselines.rivals._validation import validation_splits
from riemcl_builtin.baselines.rivals.gdlnet import GrassmannAttention
from riemcl_builtin.baselines.rivals.grnet import GrassmannNetwork
from riemcl_builtin.baselines.rivals.spdnet import halved_thrice

QUICK = {
    "spdml_aim": {"iterations": 3, "between": 1, "dimension": 3},
    "spdml_stein": {"iterations": 3, "between": 1},
    "symnet": {"threshold": 4e-3},
    "mrmml": {"rounds": 2},
    "grnet": {"epochs": 8},
    "gdlnet": {"epochs": 10, "order": 3},
}
CODES = np.arange(9) % 3
close = torch.testing.assert_close


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


def random(*shape):
    return torch.randn(*shape, dtype=torch.float64)


def low_rank(count=9, rank=3, size=10):
    shift = 0.1 + torch.rand(count, dtype=torch.float64)
    return spd.LowRank(random(count, rank, size), None, shift, shift)


def orthonormal_rows(*shape):
    return torch.linalg.qr(random(*shape).mT).Q.mT


@pytest.mark.parametrize(
    ("name", "peer"), [("spdml_aim", distance_riemann), ("spdml_stein", distance_logdet)]
)
@pytest.mark.slow
def test_spdml_lowers_the_sum_of_pyriemanns_distances_over_its_graph(name, peer):
    distance, X = riemcl.create("baseline", name).distance, low_rank()
    dense = X.dense().numpy()
    apart = torch.tensor([[peer(a, b, squared=True) for b in dense] for a in dense])
    close(_spdml.original_distances(distance, X), apart)
    close(_spdml.original_distances(distance, spd.Dense(X.dense())), apart)

    graph = _spdml.affinity(apart, CODES, between=1)
    strangers = np.where(CODES[:, None] == CODES, np.inf, apart).argmin(1)
    for i, j in combinations(range(9), 2):
        rivals = strangers[i] == j or strangers[j] == i
        assert graph[i, j] == graph[j, i] == (1 if CODES[i] == CODES[j] else -int(rivals))

    def plain(W):
        small = W.numpy().T @ dense @ W.numpy()
        pairs = combinations(range(9), 2)
        return sum(float(graph[i, j]) * peer(small[i], small[j], squared=True) for i, j in pairs)

    start = orthonormal_rows(3, 10).mT
    W = minimize(lambda W: _spdml.objective(distance, X, graph, W), start, 10)
    assert float(_spdml.objective(distance, X, graph, W)) == pytest.approx(plain(W))
    assert plain(W @ orthonormal_rows(3, 3)) == pytest.approx(plain(W))
    assert plain(W) < plain(start) - 0.5


def test_spdml_orders_neighbours_by_log_euclidean_distance_past_its_budget(monkeypatch):
    monkeypatch.setattr(_spdml, "_GRAPH_BUDGET", 0)
    X = low_rank()
    logs = torch.tensor(np.array([scipy.linalg.logm(x) for x in X.dense().numpy()])).flatten(1)
    close(_spdml.original_distances(None, X), torch.cdist(logs, logs).square())


def test_conjugate_gradient_finds_the_least_eigenvectors():
    A = spd.compose(torch.arange(1.0, 9).double(), orthonormal_rows(8, 8))
    W = minimize(lambda W: (W.mT @ A @ W).trace(), orthonormal_rows(2, 8).mT, 60)
    close(W.mT @ W, torch.eye(2).double())
    assert float((W.mT @ A @ W).trace()) == pytest.approx(1 + 2)


def plain_symnet(matrices, count, size, threshold, second_size):
    def filters(group, count, size):
        scatter = sum((x - np.mean(group, 0)) @ (x - np.mean(group, 0)) for x in group)
        axes = [v * np.sign(max(v, key=abs)) for v in np.linalg.eigh(scatter)[1].T[::-1]]
        return np.split(np.transpose(axes[: count * size]), count, 1)

    def rectify(x, share):
        U, values, V = np.linalg.svd(np.where((x <= 0) & (x > -1e-6), -1e-6, x))
        return U * np.maximum(values, share * values.sum()) @ V

    first = [
        [rectify(W.T @ x @ W, threshold) for W in filters(matrices, count, size)] for x in matrices
    ]
    second = filters(np.concatenate(first), size // second_size, second_size)
    features = []
    for x in np.concatenate(first):
        logs = [scipy.linalg.logm(rectify(W.T @ x @ W, 1e-3)) for W in second]
        norms = np.array([np.linalg.norm(log, "nuc") for log in logs])
        features.append(logs * (norms / norms.sum())[:, None, None])
    return torch.tensor(np.array(features)).reshape(len(matrices), -1)


@pytest.mark.parametrize("dense", [False, True])
def test_symnets_features_are_those_of_the_layers_one_by_one(dense):
    X = low_rank()
    expected = plain_symnet(X.dense().numpy(), 2, 4, 0.1, 2)
    X = spd.Dense(X.dense()) if dense else X
    first = torch.stack(symnet.principal_filters(X)[:, :8].split(4, 1))
    features = symnet.Stages.fitted(X, first, 0.1, 2).features(X)
    close(features, expected)


def test_symnets_discriminant_axes_solve_the_generalised_eigenproblem():
    points = random(9, 4)
    kernel = (-torch.cdist(points, points).square() / 8).exp().numpy()
    centred = (np.eye(9) - 1 / 9) @ kernel @ (np.eye(9) - 1 / 9)
    means = np.array([centred[code == CODES].mean(0) for code in range(3)])
    axes = scipy.linalg.eigh(3 * means.T @ means, centred @ centred + 0.01 * np.eye(9))[1][:, -2:]
    axes /= np.sqrt(np.diag(axes.T @ kernel @ axes))
    ours = symnet.discriminant_axes(torch.tensor(kernel), CODES)
    close(ours @ ours.mT, torch.tensor(axes @ axes.T))


@pytest.mark.parametrize("count", [4, 12])
def test_mrmmls_logarithms_are_the_covariances_and_the_gaussians(count):
    frames = random(count, 7) + 1
    mean = frames.mean(0, keepdim=True).numpy()

    def ridged(covariance):
        return covariance + 1e-3 * np.trace(covariance) * np.eye(7)

    second_moment = ridged(np.cov(frames.T, bias=True)) + mean.T @ mean
    expected = ridged(np.cov(frames.T)), np.block([[second_moment, mean.T], [mean, 1]])
    for ours, matrix in zip(mrmml.set_logarithms(frames, 1e-3), expected, strict=True):
        close(ours, spd.vectorize(torch.tensor(scipy.linalg.logm(matrix))))


def test_mrmmls_subspace_kernel_is_the_product_of_projections():
    axes = orthonormal_rows(4, 2, 6)
    projections = (axes.mT @ axes).flatten(1)
    turned = orthonormal_rows(4, 2, 2) @ axes
    close(mrmml.projection_kernel(turned, axes), projections @ projections.mT)


def test_mrmml_maximises_the_ratio_of_gated_scatters():
    points = random(3, 9, 12)
    kernels = points @ points.mT / 50

    def scatters(metric):
        gates, sums = metric.gates(kernels), {True: [], False: []}
        for i, j in combinations(range(9), 2):
            gaps = kernels[:, i] - kernels[:, j]
            sums[CODES[i] == CODES[j]].append((gaps.mT * gates[:, i] * gates[:, j]) @ gaps)
        within, between = (torch.stack(sums[same]).mean(0) for same in (True, False))
        return between, within + between

    ratios = []
    for rounds in (1, 25):
        metric = _gated_metric.GatedMetric(kernels, CODES, 2, rounds, seed=0)
        (between, total), U = scatters(metric), metric.projection
        ratios.append((U.mT @ between @ U).trace() / (U.mT @ total @ U).trace())
    assert ratios[1] > ratios[0]
    # At the best ratio λ, the leading eigenvalues of B − λT add up to 0.
    assert torch.linalg.eigvalsh(between - ratios[1] * total)[-2:].sum() < 1e-4 * total.trace()
    gates, gaps = metric.gates(kernels), (kernels[:, 0] - kernels[:, 1]) @ U
    close(metric.distances(kernels)[0, 1], (gates[:, 0] * gates[:, 1]) @ gaps.square().sum(1))


def test_grnet_and_its_gradient_are_those_of_the_layers_one_by_one():
    network, axes = GrassmannNetwork(40, 2, 3).double(), orthonormal_rows(4, 2, 40)
    assert [tuple(W.shape) for W in network.maps] == [(8, 30, 40), (8, 10, 15)]
    basis = axes.mT[:, None]
    for W in network.maps:
        Q = torch.linalg.qr(W @ basis).Q
        basis = leading_subspace(avg_pool2d(Q @ Q.mT, 2), 2).mT
    plain, ours = network.linear((basis @ basis.mT).flatten(1)), network(axes)
    close(ours, plain)
    close(*(torch.autograd.grad(y.square().sum(), [*network.maps]) for y in (ours, plain)))
    close(network(random(4, 2, 2) @ axes), ours)


def test_the_leading_subspace_has_a_gradient_where_eigenvalues_tie():
    def projection(X):
        axes = leading_subspace(spd.sym(X), 2)
        return axes.mT @ axes

    X = spd.compose(torch.tensor([1.0, 1, 1, 3, 3]).double(), orthonormal_rows(5, 5))
    assert torch.autograd.gradcheck(projection, X.requires_grad_())


def test_gdlnets_attention_follows_its_formula_whatever_the_basis():
    attention, axes = GrassmannAttention(6, 5).double(), orthonormal_rows(1, 3, 2, 6)

    def projections(weight):
        bases = [torch.linalg.qr(torch.linalg.qr(weight).Q.mT @ rows.mT).Q for rows in axes[0]]
        return torch.stack([basis @ basis.mT for basis in bases])

    queries, keys, values = map(projections, attention.maps)
    ours = attention(orthonormal_rows(1, 3, 2, 2) @ axes)[0]
    for query, result in zip(queries, ours, strict=True):
        weights = torch.stack([1 / (1 + (1 + (query - key).norm()).log()) for key in keys])
        close(result, torch.tensordot(weights.softmax(0), values, 1))


def test_spdnet_has_the_papers_sizes_and_a_block_at_any_size():
    assert halved_thrice(400) == [400, 200, 100, 50]
    assert halved_thrice(36) == [36, 18, 16]
    assert halved_thrice(4) == [4, 4]


@pytest.mark.parametrize("name", ["spdnet", "spdnet_bn"])
@pytest.mark.slow
def test_spdnet_trains_its_bimap_and_answers_as_the_layers_one_by_one(name):
    X, is_train = low_rank(12, 3, 20).dense().numpy(), np.arange(12) < 9
    baselines = [riemcl.create("baseline", name, epochs=epochs) for epochs in (1, 4)]
    *_, ours = (answers(one, X, np.arange(12) % 3, is_train, layout="spd") for one in baselines)
    earlier, W = (one.encoder.weights[0].detach().numpy() for one in baselines)
    assert np.abs(W - earlier).max() > 1e-3
    np.testing.assert_allclose(W.T @ W, np.eye(16), atol=1e-9)

    mapped = W.T @ X @ W
    if name == "spdnet_bn":
        whitener = np.linalg.inv(scipy.linalg.sqrtm(mean_riemann(mapped[is_train])))
        centred = torch.tensor(whitener @ mapped @ whitener)
        mapped = baselines[1].encoder.norms[0]._biased(centred).detach().numpy()
    logs = torch.tensor(np.array([scipy.linalg.logm(x) for x in mapped[~is_train]]))
    plain = baselines[1].head.layer(spd.vectorize(logs)).softmax(1)
    np.testing.assert_allclose(ours, plain.detach(), atol=1e-6)


def test_validation_keeps_groups_whole_and_every_class_in_the_fitted_side():
    labels, groups = np.array([0] * 6 + [1] * 6 + [2, 2, -1]), np.arange(15) // 2
    splits = validation_splits(part_of([], labels, 3, groups=groups))
    assert sorted(np.concatenate([check for _, check in splits])) == list(range(12))
    for fit, check in splits:
        assert set(labels[fit]) == {0, 1, 2}
        assert not set(groups[fit]) & set(groups[check])


@pytest.mark.parametrize("name", QUICK)
def test_a_rival_learns_from_faint_ragged_signals(name, signals):
    X, y = signals
    ragged = [1e-6 * x.T[: 40 - i % 7] for i, x in enumerate(X)]
    p = answers(riemcl.create("baseline", name, **QUICK[name]), ragged, y + 1, np.arange(48) < 33)
    assert (p[:, 0] == 0).all()
    assert (p.argmax(1) == y[33:] + 1).mean() > 0.7


@pytest.mark.parametrize("name", QUICK)
@pytest.mark.parametrize("labelled", [1, 3])
def test_a_rival_takes_one_class_or_one_label_a_class_and_sets_of_one_frame(name, labelled):
    rng = np.random.default_rng(0)
    sets = [rng.random((1 + i % 3, 4, 3, 3)) for i in range(8)]
    labels = np.where(np.arange(8) < labelled, np.arange(8), -1)
    baseline = riemcl.create("baseline", name, **QUICK[name])
    p = answers(baseline, sets, labels, np.arange(8) < 5, classes=3, layout="frames")
    np.testing.assert_allclose(p[:, :labelled].sum(1), 1)


@pytest.mark.slow
@pytest.mark.parametrize("name", [*QUICK, "spdnet", "spdnet_bn"])
def test_a_rival_conforms(name):
    options = QUICK.get(name, {"epochs": 2})
    riemcl.testing.check_baseline(riemcl.create("baseline", name, **options))
