import numpy as np
import pytest
import torch
from maths_helpers import assert_close, normal
from pyriemann.geometry.mean import mean_logeuclid, mean_riemann

import riemcl
from riemcl.testing import check_encoder
from riemcl_builtin.encoders.manifold_net import weighted_mean


def sequence(*axes):
    factor = normal(*axes, 3, 6)
    return factor @ factor.mT


@pytest.mark.parametrize(
    ("metric", "peer", "count"), [("aim", mean_riemann, 2), ("lem", mean_logeuclid, 5)]
)
def test_the_weighted_mean_is_pyriemanns_where_the_recursion_is_exact(metric, peer, count):
    X, weights = sequence(count), torch.arange(1.0, count + 1).double()
    found = weighted_mean(riemcl.create("metric", metric), X, weights)
    np.testing.assert_allclose(found, peer(X.numpy(), sample_weight=weights.numpy()), atol=1e-6)


def test_the_weights_get_the_right_gradient():
    X, metric = sequence(3), riemcl.create("metric", "aim")
    weights = torch.tensor([0.5, 0.2, 2.0], dtype=torch.float64, requires_grad=True)
    assert torch.autograd.gradcheck(lambda w: weighted_mean(metric, X, w), weights, atol=1e-4)


@pytest.mark.parametrize("metric", ["aim", "lem", "bures_wasserstein"])
@torch.no_grad()
def test_its_layers_commute_with_an_isometry_and_its_features_ignore_it(metric):
    net = riemcl.create("encoder", "manifold_net", size=2, metric=metric, windows=5)
    X, G = sequence(5, 2), normal(3, 3) + 2 * torch.eye(3)
    G = G if metric == "aim" else torch.linalg.qr(G).Q
    plain, moved = net.convolve(X), net.convolve(G @ X @ G.T)
    assert_close(moved, G @ plain @ G.T, 1e-7)
    assert_close(net.invariants(moved)[1], net.invariants(plain)[1], 1e-7)
    assert not torch.allclose(net.invariants(net.convolve(X.flip(0)))[1], net.invariants(plain)[1])


def test_it_conforms_and_refuses_what_it_cannot_do():
    check_encoder(riemcl.create("encoder", "manifold_net", size=3, windows=4), size=3)
    with pytest.raises(riemcl.UserError, match="no `geodesic`"):
        riemcl.create("encoder", "manifold_net", size=3, metric="jeffrey")
    with pytest.raises(riemcl.UserError, match="need 4 windows"):
        riemcl.create("encoder", "manifold_net", size=3, windows=3)
