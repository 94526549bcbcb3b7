"""Work that is shared between threads or between views gives what the plain way gives."""

import pytest
import torch

import riemcl
from riemcl import spd
from riemcl.spd.low_rank import as_twins


@pytest.fixture(autouse=True)
def _two_threads():
    threads = torch.get_num_threads()
    torch.set_num_threads(2)
    yield
    assert torch.get_num_threads() == 2
    torch.set_num_threads(threads)


def normal(*shape, seed=0):
    return torch.randn(shape, dtype=torch.float64, generator=torch.Generator().manual_seed(seed))


def plain(X, function):
    values, vectors = torch.linalg.eigh(X)
    return (vectors * function(values)[..., None, :]) @ vectors.mT


def test_a_batch_split_over_threads_keeps_its_order():
    X = normal(33, 30, 60) @ normal(33, 30, 60).mT
    assert torch.allclose(spd.logm(X), plain(X, torch.log), atol=1e-12)


def test_gyro_aim_in_pieces_is_the_formula_as_written():
    leaves = [normal(30, 20, 40).requires_grad_(), normal(47, 20, 40, seed=1).requires_grad_()]
    A = normal(47, 20, 20).requires_grad_()
    S, P = (F @ F.mT for F in leaves)
    whitener = plain(P, torch.rsqrt)
    expected = (plain(whitener @ S[:, None] @ whitener, torch.log) * A).sum((-2, -1))
    logits = riemcl.create("metric", "aim").mlr_logits(S, P, A)
    gradients = [
        torch.autograd.grad(x, [*leaves, A], normal(30, 47), retain_graph=True)
        for x in (logits, expected)
    ]
    for ours, theirs in zip((logits, *gradients[0]), (expected, *gradients[1]), strict=True):
        assert torch.allclose(ours, theirs, atol=1e-9)


@pytest.mark.parametrize("kind", ["twins", "rows in place"])
def test_shared_rows_give_the_dense_networks_output_and_gradient(kind):
    rows, ridge = normal(4, 6, 200), torch.full((4,), 1e-3, dtype=torch.float64)
    rows[0, 3:] = 0
    anchor = spd.LowRank(rows, None, ridge, ridge)
    if kind == "twins":
        view = riemcl.create("augmentation", "tp", sigma=0.5)(
            anchor, generator=torch.Generator().manual_seed(0)
        )
        dense, batches = [anchor.dense(), view.dense()], as_twins(anchor, view)
        assert batches[0].rows is batches[1].rows
    else:
        dense, batches = [anchor.dense()[[3, 1]]], [spd.Dense(anchor.dense())[torch.tensor([3, 1])]]
    encoder = riemcl.create("encoder", "spdnet", size=200, dims=[200, 30, 10], threshold=1e-2)
    W, V = encoder.weights
    ours = torch.cat([spd.logm(encoder(batch).batch) for batch in batches])
    expected = spd.logm(V.mT @ spd.reeig(W.mT @ torch.cat(dense) @ W, 1e-2) @ V)
    assert torch.allclose(ours, expected, atol=1e-9)
    gradients = [torch.autograd.grad(x, W, normal(*x.shape))[0] for x in (ours, expected)]
    assert torch.allclose(
        *(W.manifold.egrad2rgrad(W, gradient) for gradient in gradients), atol=1e-8
    )


@pytest.mark.parametrize("dims", [[40, 24, 16, 6], [40, 24, 6], [40, 24, 20, 16]])
@pytest.mark.parametrize(
    "ridges",
    [[1e-4] * 4, [1e-4, 1e-3, 2e-2, 1e-4]],
    ids=["low ridges", "one ridge above the threshold"],
)
def test_reeig_that_clamps_inside_the_rows_span_gives_the_dense_networks_output_and_gradient(
    dims, ridges
):
    rows, ridge = (
        normal(4, 12, 40) * torch.logspace(0, -2.2, 12)[:, None],
        torch.tensor(ridges, dtype=torch.float64),
    )
    rows[0, 3:], rows[1, 10:], rows[3] = 0, 0, normal(12, 40)
    anchor = spd.LowRank(rows, None, ridge, ridge)
    view = riemcl.create("augmentation", "tp", sigma=2.0)(
        anchor, generator=torch.Generator().manual_seed(0)
    )
    encoder = riemcl.create("encoder", "spdnet", size=40, dims=dims, threshold=1e-2)
    weights, expected = list(encoder.weights), torch.cat([anchor.dense(), view.dense()])
    clamped = (torch.linalg.eigvalsh(weights[0].mT @ expected @ weights[0])[:, -10:] < 1e-2).sum(1)
    assert clamped[1] > 0 == clamped[3]
    for W in weights:
        expected = spd.reeig(W.mT @ expected @ W, 1e-2)
    expected = spd.logm(expected)
    ours = torch.cat([spd.logm(encoder(batch).batch) for batch in as_twins(anchor, view)])
    assert torch.allclose(ours, expected, atol=1e-9)
    gradients = [torch.autograd.grad(x, weights, normal(*x.shape)) for x in (ours, expected)]
    for W, *both in zip(weights, *gradients, strict=True):
        assert torch.allclose(
            *(W.manifold.egrad2rgrad(W, gradient) for gradient in both), atol=1e-8
        )
