"""Inputs, and references in plain NumPy that share no code with riemcl."""

import numpy as np
import pytest
import torch

import riemcl
from riemcl.data.arrays import as_samples
from riemcl.data.feed import Feed
from riemcl.data.preprocessing import Preprocessing

METRICS = [
    ("lem", {}),
    ("lem", {"alpha": 2.0, "beta": -0.2}),
    ("lcm", {}),
    ("lcm", {"theta": 0.5}),
    ("lcm", {"theta": 1.5}),
    ("lcm", {"theta": -1.0}),
    ("aim", {}),
    ("aim", {"theta": 1.5, "alpha": 2.0, "beta": 0.25}),
    ("aim", {"theta": -0.5}),
    ("power_euclidean", {}),
    ("power_euclidean", {"theta": 1.5, "beta": 0.5}),
    ("power_euclidean", {"theta": -1.0}),
]


def label(value):
    return (
        ",".join(f"{key}={option}" for key, option in value.items())
        if isinstance(value, dict)
        else None
    )


every_metric = pytest.mark.parametrize(("name", "options"), METRICS, ids=label)


def tensor(values):
    return torch.tensor(np.asarray(values), dtype=torch.float64)


def normal(*shape, seed=0):
    return tensor(np.random.default_rng(seed).normal(size=shape))


def symmetric(X):
    return (X + X.mT) / 2


def rotations(*shape, seed=0):
    return torch.linalg.qr(normal(*shape, seed=seed)).Q


def matrices(count, size, condition=10.0, seed=0):
    """SPD matrices with exactly this condition number, in random bases and at scales near 1."""
    exponents = np.random.default_rng(seed).uniform(-0.5, 0.5, (count, size))
    exponents[:, :2] = -0.5, 0.5
    U = rotations(count, size, size, seed=seed + 1000)
    scales = (0.3 * normal(count, 1, 1, seed=seed + 2000)).exp()
    return symmetric(U * tensor(condition**exponents)[:, None] @ U.mT) * scales


def spectral(X, function):
    values, vectors = np.linalg.eigh(np.asarray(X.detach() if isinstance(X, torch.Tensor) else X))
    return tensor(vectors * function(values)[..., None, :] @ vectors.swapaxes(-1, -2))


def assert_close(found, expected, tolerance):
    """Relative to the largest expected value."""
    found, expected = (
        torch.as_tensor(one, dtype=torch.float64).detach() for one in (found, expected)
    )
    assert found.shape == expected.shape
    error = float((found - expected).abs().max() / expected.abs().max())
    assert error <= tolerance


def feed_of(recordings, descriptor, encoder=None, layout="time_channels"):
    samples = as_samples(recordings, layout)
    encoder = encoder or riemcl.create("encoder", "spdnet", size=2, dims=[2, 2])
    preprocessing = Preprocessing(descriptor).with_domains_of(samples)
    return Feed(samples, preprocessing, encoder, torch.float64, torch.device("cpu"))


def loss_batch(*views, labels=None):
    count = len(views[0].spd)
    labels = torch.full((count,), -1) if labels is None else torch.tensor(labels)
    return riemcl.LossBatch(views, labels, torch.zeros(count, dtype=torch.long))
