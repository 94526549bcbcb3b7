"""The fast path against SPDNet as its paper writes it: every matrix dense, and every layer computed."""

import numpy as np
import pytest
import torch
from maths_helpers import assert_close, feed_of, label, normal, symmetric

import riemcl
from riemcl import spd
from riemcl.data.views import Views
from riemcl.spd.bucketed import Bucketed

SIZE, DIMS, RIDGE = 36, [36, 24, 12, 6], 1e-3
# Five buckets: low-rank throughout, low-rank for a layer or two, and dense from the start.
LENGTHS = [4, 30, 9, 50, 3, 20, 5, 34, 18, 60]


class PlainSpectral(torch.autograd.Function):
    """Daleckii and Krein's formula, since eigh's own derivative is NaN at the ridge's repeated eigenvalues."""

    @staticmethod
    def forward(ctx, X, function, derivative):
        values, U = torch.linalg.eigh(symmetric(X))
        a, b = values[:, :, None], values[:, None, :]
        slopes = torch.where(
            (a - b).abs() < 1e-6 * a, derivative((a + b) / 2), (function(a) - function(b)) / (a - b)
        )
        ctx.save_for_backward(U, slopes)
        return U * function(b) @ U.mT

    @staticmethod
    def backward(ctx, grad):
        U, slopes = ctx.saved_tensors
        return U @ (slopes * (U.mT @ symmetric(grad) @ U)) @ U.mT, None, None


def plain_log(X):
    return PlainSpectral.apply(X, torch.log, torch.reciprocal)


def plain_network(X, weights, threshold, final_reeig):
    for W in weights:
        before, mapped = X, W.T @ X @ W
        X = mapped
        if final_reeig or W is not weights[-1]:
            X = PlainSpectral.apply(
                X, lambda x: x.clamp_min(threshold), lambda x: (x > threshold).double()
            )
    row, column = torch.triu_indices(*X.shape[1:])
    features = (plain_log(X) * (2 - torch.eye(X.shape[1]).double()).sqrt())[:, row, column]
    return {
        "spd": X,
        "features": features,
        "bimap_output": mapped,
        "projected_log": W.T @ plain_log(before) @ W,
    }


def riemannian_gradients(value, weights):
    gradients = torch.autograd.grad(value, weights, normal(*value.shape), retain_graph=True)
    return [
        G - W.detach() @ symmetric(W.detach().T @ G)
        for G, W in zip(gradients, weights, strict=True)
    ]


def assert_equals_plain(encoder, x, X):
    weights = [W.detach().clone().requires_grad_() for W in encoder.weights]
    encoding = encoder(x, None)
    found = {"spd": encoding.spd, "features": encoding.features, **encoding.taps}
    for name, expected in plain_network(X, weights, encoder.threshold, encoder.final_reeig).items():
        assert_close(found[name], expected, 1e-8)
        ours, theirs = (
            riemannian_gradients(found[name], list(encoder.weights)),
            riemannian_gradients(expected, weights),
        )
        for one, other in zip(ours, theirs, strict=True):
            assert_close(one, other, 1e-8)


def network(dims=DIMS, **options):
    torch.manual_seed(0)
    return riemcl.create("encoder", "spdnet", size=SIZE, dims=dims, **options)


def frame_sets(lengths):
    """Sets at several scales, so that a threshold falls inside some spectra. Three repeat their frames."""
    rng = np.random.default_rng(0)
    sets = [
        rng.normal(size=(length, SIZE)) * rng.uniform(0.05, 1, (length, 1)) ** 2
        for length in lengths
    ]
    sets[2][3:] = sets[2][0]
    sets[3][10:] = np.resize(sets[3][:10], sets[3][10:].shape)
    sets[6][1] = sets[6][0]
    return [one.reshape(-1, 6, 6) for one in sets]


def feed_for(sets, encoder, ridge=RIDGE):
    return feed_of(
        sets, riemcl.create("descriptor", "covariance", ridge_absolute=ridge), encoder, "frames"
    )


def covariances(sets, ridge=RIDGE):
    return torch.from_numpy(
        np.stack([np.cov(one.reshape(-1, SIZE).T) + ridge * np.eye(SIZE) for one in sets])
    )


@pytest.mark.parametrize(
    "lengths", [LENGTHS, [5] * 7, [40] * 7], ids=["ragged", "low_rank", "dense"]
)
@pytest.mark.parametrize(("ridge", "threshold"), [(1e-3, 1e-4), (1e-5, 1e-4), (1e-3, 0.05)])
@pytest.mark.parametrize(
    ("dims", "final_reeig"), [(DIMS, True), (DIMS, False), ([36, 8], True), ([36, 8], False)]
)
def test_clean_samples(lengths, ridge, threshold, dims, final_reeig):
    encoder, sets = network(dims, threshold=threshold, final_reeig=final_reeig), frame_sets(lengths)
    feed, X = feed_for(sets, encoder, ridge), covariances(sets, ridge)
    # The second batch meets what the first left in the cache.
    for index in (np.arange(len(sets)), np.array([6, 3, 2, 1])):
        (x,) = feed.views(index, Views(), torch.Generator())
        assert isinstance(
            x, Bucketed if lengths is LENGTHS else spd.LowRank if lengths[0] < SIZE else spd.Dense
        )
        assert_equals_plain(encoder, x, X[index])


@pytest.mark.parametrize("threshold", [1e-4, 0.9e-3, 0.05])
@pytest.mark.parametrize(
    "augmentations",
    [
        {"tp": {"sigma": 0.5}},
        {"tp": {"sigma": 0.5, "support": "full"}},
        {"rp": {"rank": 3}},
        {"rp": {"rank": None}},
        {"ms": {"sigma": 1.0}},
        {"pre_spe": {}},
        {"subsample": {"disjoint": True}},
        {"crop": {"disjoint": True}},
        {"image": {"per_frame": True}},
        {"subsample": {"fraction": 0.8}, "tp": {"sigma": 1.0}, "rp": {"rank": 2}, "ms": {}},
    ],
    ids=label,
)
def test_views(augmentations, threshold):
    encoder = network(threshold=threshold)
    views = Views(
        [riemcl.create("augmentation", name, **options) for name, options in augmentations.items()],
        2,
    )
    feed = feed_for(frame_sets(LENGTHS), encoder)
    for x in feed.views(np.arange(len(LENGTHS)), views, torch.Generator().manual_seed(0)):
        X = x.dense().clone()
        assert (x.floor <= torch.linalg.eigvalsh(X)[:, 0] * (1 + 1e-9)).all()
        assert_equals_plain(encoder, x, X)


@pytest.mark.parametrize("lengths", [LENGTHS, [5] * 7], ids=["ragged", "low_rank"])
@pytest.mark.parametrize("threshold", [1e-4, 0.05])
def test_the_papers_recipe_of_a_clean_anchor_and_signal_tp(lengths, threshold):
    encoder, sets = network(threshold=threshold), frame_sets(lengths)
    views = Views([riemcl.create("augmentation", "tp")], 2, clean_anchor=True)
    anchor, view = feed_for(sets, encoder, 1e-5).views(
        np.arange(len(sets)), views, torch.Generator()
    )
    assert_equals_plain(encoder, anchor, covariances(sets, 1e-5))
    assert_equals_plain(encoder, view, view.dense().clone())


def test_whitening_comes_before_the_first_layer():
    encoder, sets = network(threshold=0.05, whiten=True), frame_sets(LENGTHS)
    feed = feed_for(sets, encoder, 0.1)
    with torch.no_grad():
        encoder.initialize(feed.inputs)
    whitened = encoder.whitener @ covariances(sets, 0.1) @ encoder.whitener
    assert plain_log(whitened).mean(0).norm() <= 1e-4
    assert_equals_plain(encoder, next(feed.inputs())[0], whitened)


def test_short_sets_never_meet_a_full_size_decomposition(monkeypatch):
    eigh, sizes = torch.linalg.eigh, set()
    monkeypatch.setattr(torch.linalg, "eigh", lambda X: sizes.add(X.shape[-1]) or eigh(X))
    encoder = network(threshold=0.05)
    views = Views([riemcl.create("augmentation", "tp")], 2, clean_anchor=True)
    inputs = feed_for(frame_sets([5] * 7), encoder).views(np.arange(7), views, torch.Generator())
    sum(encoder(x, None).features.sum() for x in inputs).backward()
    assert sizes == {4}
