"""`pixel_features`, `thumbnail` and `strip_ridge`, against plain NumPy and SciPy."""

import numpy as np
import pytest
from maths_helpers import assert_close, matrices, normal, tensor
from scipy.ndimage import gaussian_filter

import riemcl
from riemcl import spd


def described(x, name, **options):
    descriptor = riemcl.create("descriptor", name, ridge_absolute=1e-12, **options)
    return descriptor.pool(spd.Sets.of(descriptor.prepare(x))).dense()


def features_of_each_pixel(frame, sigmas, signed):
    colours = frame.reshape(*frame.shape[:2], -1)
    grey = colours.mean(-1)
    down, across = np.meshgrid(*(np.linspace(-1, 1, side) for side in grey.shape), indexing="ij")
    derivatives = [
        gaussian_filter(grey, sigma, order) * sigma ** sum(order)
        for sigma in sigmas
        for order in [(0, 1), (1, 0), (0, 2), (2, 0), (1, 1)]
    ]
    maps = [*np.moveaxis(colours, -1, 0), np.hypot(down, across), *np.abs(derivatives)]
    return np.reshape(maps + derivatives * signed, (-1, grey.size))


@pytest.mark.parametrize("signed", [True, False])
@pytest.mark.parametrize("shape", [(9, 12), (9, 12, 3), (3, 4)], ids=["grey", "colour", "tiny"])
def test_pixel_features_is_the_covariance_over_every_pixel_of_the_set(shape, signed):
    sets, sigmas = normal(2, 3, *shape), (0.7, 2.0)
    found = described(sets, "pixel_features", sigmas=sigmas, signed=signed)
    for matrix, frames in zip(found, sets.numpy(), strict=True):
        pixels = np.hstack([features_of_each_pixel(frame, sigmas, signed) for frame in frames])
        # The distances from the centre are laid out in float32.
        assert_close(matrix, np.cov(pixels, bias=True), 1e-7)


def test_thumbnail_averages_blocks_of_grey_and_never_enlarges():
    frames = normal(1, 20, 6, 9, 3)
    blocks = frames.numpy().reshape(20, 3, 2, 3, 3, 3).mean((2, 4, 5)).reshape(20, 9)
    assert_close(described(frames, "covariance", thumbnail=3)[0], np.cov(blocks.T), 1e-9)
    narrow = normal(1, 20, 2, 8)
    pairs = narrow.numpy().reshape(20, 8, 2).mean(2)
    assert_close(described(narrow, "covariance", thumbnail=4)[0], np.cov(pairs.T), 1e-9)


def test_strip_ridge_recovers_singular_matrices_from_under_their_ridges():
    rows = normal(2, 3, 5)
    singular = rows.mT @ rows
    ridged = singular + tensor([0.1, 7.0])[:, None, None] * tensor(np.eye(5))
    assert_close(described(ridged, "precomputed", strip_ridge=True), singular, 1e-10)
    unit = singular * 5 / tensor(np.trace(singular.numpy(), axis1=1, axis2=2))[:, None, None]
    assert_close(described(ridged, "precomputed", strip_ridge=True, normalize=True), unit, 1e-10)


def test_strip_ridge_subtracts_the_smallest_eigenvalue_but_leaves_something_of_the_identity():
    X = matrices(1, 4)
    expected = X[0].numpy() - np.linalg.eigvalsh(X[0].numpy())[0] * np.eye(4)
    assert_close(described(X, "precomputed", strip_ridge=True)[0], expected, 1e-10)
    flat = described(tensor(np.eye(4)[None]), "precomputed", strip_ridge=True, normalize=True)
    assert_close(flat[0], np.eye(4), 1e-10)
