"""SPD-SRU, and the networks of spd_learn."""

import copy
import pickle

import numpy as np
import pytest
import spd_learn.models
import torch
from maths_helpers import assert_close, normal
from scipy.linalg import expm
from scipy.special import softmax

import riemcl
from riemcl.testing import check_encoder

NETWORKS = {
    "EEGSPDNet": {"n_filters": 2, "filter_time_length": 5, "bimap_sizes": [2, 1]},
    "Green": {"n_freqs_init": 3, "kernel_width_s": 0.1, "oct_min": 2, "oct_max": 4},
    "MAtt": {"temporal_out_channels": 6, "attention_in_features": 6, "attention_out_features": 4},
    "PhaseSPDNet": {"order": 2},
    "TensorCSPNet": {"n_patches": 2},
}


def plain_sru(cell, sequence, scales, relu):
    """The paper's recurrence for one recording."""
    recall, blend, summary = (
        softmax(w.detach().numpy()) for w in (cell.recall, cell.blend, cell.summary)
    )
    g_r, g_p, g_y = (expm(one - one.T) for one in cell.angles.detach().numpy())
    M = [1e-5 * np.eye(len(g_r)) for _ in scales]
    for X in sequence:
        R = g_r @ np.average(M, 0, recall) @ g_r.T
        Phi = g_p @ np.average([R, X], 0, blend) @ g_p.T
        M = [(1 - scale) * old + scale * Phi for scale, old in zip(scales, M, strict=True)]
        L = np.linalg.cholesky(g_y @ np.average(M, 0, summary) @ g_y.T)
        yield L.clip(0) @ L.clip(0).T if relu else L @ L.T


@pytest.mark.parametrize("relu", [False, True])
def test_spd_sru_is_the_recurrence_as_written(relu):
    torch.manual_seed(0)
    options = {"windows": 3, "layers": 2, "scales": [0.2, 0.9], "relu": relu}
    net, x = riemcl.create("encoder", "spd_sru", size=3, **options), normal(2, 24, 3) + 1
    for parameter in net.parameters():
        parameter.data.normal_()
    sequence = []
    for window in x[1].numpy().reshape(3, 8, 3):
        S, m = np.cov(window.T), 0.3 * window.mean(0)[:, None]
        S += 1e-3 * S.trace() / 3 * np.eye(3)
        sequence.append(np.block([[S + m @ m.T, m], [m.T, np.ones((1, 1))]]))
    for cell in net.cells:
        sequence = list(plain_sru(cell, sequence, [0.2, 0.9], relu))
    assert_close(net(x).spd[1], sequence[-1], 1e-12)


@pytest.mark.parametrize("size", [4, 20])
def test_spd_sru_conforms(size):
    check_encoder(riemcl.create("encoder", "spd_sru", size=size, windows=5), size=size)


def fit_and_reload(config, X, y, queries):
    """The probabilities of the queries, once shown to survive saving."""
    model = riemcl.SPDClassifier(config, layout="channels_time").fit(X, y).model_
    model.save("model")
    probabilities = model.predict_proba(queries)
    np.testing.assert_allclose(
        riemcl.load("model").predict_proba(queries), probabilities, atol=1e-12
    )
    return probabilities


@pytest.mark.slow
def test_spd_sru_tells_apart_classes_that_differ_only_in_the_order_of_their_windows():
    rng = np.random.default_rng(0)
    mixings = np.eye(4) + 0.5 * rng.standard_normal((4, 4, 4))
    windows = mixings @ rng.standard_normal((40, 4, 4, 30))
    # Each recording is there twice, so no function of its covariance can beat chance.
    both = np.stack([windows, windows[:, [0, 2, 1, 3]]], 1).reshape(80, 4, 4, 30)
    X, y = both.transpose(0, 2, 1, 3).reshape(80, 4, 120), np.arange(80) % 2
    np.testing.assert_allclose(np.cov(X[0]), np.cov(X[1]))
    config = {"encoder": {"name": "spd_sru"}, "pretrain": None}
    config["train"] = {"epochs": 20, "optimizer": {"lr": 0.05}}
    probabilities = fit_and_reload(config, X[:40], y[:40], X[40:])
    assert (probabilities.argmax(1) == y[40:]).mean() >= 0.95


@pytest.mark.parametrize("network", NETWORKS)
def test_a_wrapped_network_is_the_librarys_without_its_last_layer(network):
    options = NETWORKS[network]
    ours = riemcl.create(
        "encoder", "spd_learn", size=6, channels=3, network=network, options=options
    )
    check_encoder(ours, size=6)
    x, supplied = normal(4, 40, 6), {"n_chans": 6}
    signals = x.mT
    if network == "TensorCSPNet":
        supplied = {"n_chans": 3, "n_freqs": 2, "dims": (3, 5, 5, 3)}
        signals = torch.stack([signals[:, :3], signals[:, 3:]], 1)
    supplied |= {"Green": {"dtype": torch.float64}, "PhaseSPDNet": {"subspacedim": 12}}.get(
        network, {}
    )
    theirs = getattr(spd_learn.models, network)(n_outputs=2, **supplied, **options).double()
    theirs(signals)  # a training step settles the shapes of its statistics
    left_out = theirs.load_state_dict(ours.network.state_dict(), strict=False).missing_keys
    assert len(left_out) == 2
    last = theirs.get_submodule(left_out[0].removesuffix(".weight"))
    assert_close(last(ours.eval()(x).features), theirs.eval()(signals), 1e-10)
    ours.float().requires_grad_(False)
    for twin in (copy.deepcopy(ours), pickle.loads(pickle.dumps(ours))):
        assert twin(x.float()).features.equal(ours(x.float()).features)
        assert not any(parameter.requires_grad for parameter in twin.parameters())


@pytest.mark.slow
@pytest.mark.parametrize("network", NETWORKS)
def test_a_wrapped_network_pretrains_trains_and_predicts_the_same_after_load(network, signals):
    config = {"encoder": {"name": "spd_learn", "network": network, "options": NETWORKS[network]}}
    config["pretrain"] = {"epochs": 1}
    config["train"] = {"freeze_encoder": False, "epochs": 12, "optimizer": {"lr": 0.03}}
    probabilities = fit_and_reload(config, *signals, signals[0])
    assert (probabilities.argmax(1) == signals[1]).mean() > 0.8


def test_tensorcspnet_takes_a_length_whose_remainder_would_fill_a_patch():
    net, x = riemcl.create("encoder", "spd_learn", size=2, network="TensorCSPNet"), normal(3, 15, 2)
    assert net.eval()(x).features.equal(net(x[:, :12]).features)


@pytest.mark.parametrize(
    ("encoder", "message"),
    [
        ({"name": "spd_sru", "windows": 30}, "30 windows need 2 time points each"),
        ({"name": "spd_learn", "network": "SPDNet"}, "encoder.network: expected 'EEGSPDNet'"),
        (
            {"name": "spd_learn", "options": {"filters": 2}},
            "no 'filters'. Choose from: .*n_filters",
        ),
        ({"name": "spd_learn", "options": {"n_filters": "two"}}, "cannot be built"),
        ({"name": "spd_learn", "options": {"n_filters": 100000}}, "encoder.options"),
        ({"name": "spd_learn", "options": {"n_filters": 1000}}, "size 6000, over 4096"),
        ({"name": "spd_learn", "network": "Green"}, "Green cannot take 40 time points"),
    ],
)
def test_what_cannot_run_is_refused(config, encoder, message):
    with pytest.raises(riemcl.UserError, match=message):
        riemcl.fit(config | {"encoder": encoder})
