"""`convolutions` and `edges`, against plain versions of their formulas."""

import numpy as np
import pytest
import torch
from scipy.ndimage import correlate
from sklearn.decomposition import PCA

import riemcl
from riemcl import spd
from riemcl_builtin.descriptors._pictures import principal_axes

CASES = [
    ("convolutions", {}),
    ("convolutions", {"motion": True, "patch": 4, "place": "rings"}),
    ("edges", {"mirror": True}),
]


def frames(*shape):
    return torch.from_numpy(np.random.default_rng(0).uniform(size=shape))


def fitted(name, recordings, **options):
    torch.manual_seed(0)
    descriptor = riemcl.create("descriptor", name, **options)
    descriptor.fit(spd.Sets.of(recordings), torch.zeros(len(recordings)))
    return descriptor


def matrices(descriptor, recordings):
    return descriptor.pool(spd.Sets.of(recordings).map_dense(descriptor.prepare)).dense()


def test_convolutions_are_the_second_moment_of_responses_and_place():
    x = frames(4, 2, 20, 20)
    descriptor = fitted("convolutions", x, filters=3, ridge=0.5)
    wave = [np.ones(10), *(2**0.5 * np.cos(np.pi * k * (np.arange(10) + 0.5) / 10) for k in (1, 2))]
    place = [np.outer(down, across) for down in wave for across in wave]
    vectors = []
    for frame in (x[0] - descriptor.level).numpy():
        responses = [
            np.tanh(correlate(frame, weight[0], mode="nearest") + bias)
            for weight, bias in zip(descriptor.weight.numpy(), descriptor.bias.numpy(), strict=True)
        ]
        cells = [response.reshape(10, 2, 10, 2).mean((1, 3)) for response in responses]
        vectors.append(np.reshape(cells + place, (12, 100)))
    moment = np.hstack(vectors) @ np.hstack(vectors).T / 200
    expected = moment + 0.5 * np.trace(moment) / 12 * np.eye(12)
    np.testing.assert_allclose(matrices(descriptor, x)[0], expected, atol=1e-5)


@pytest.mark.parametrize("place", ["grid", "rings"])
def test_only_rings_stay_the_same_under_a_quarter_turn(place):
    x = frames(3, 2, 10, 10)
    descriptor = fitted("convolutions", x, patch=1, place=place)
    turned = matrices(descriptor, x.rot90(1, (2, 3)))
    assert torch.allclose(turned, matrices(descriptor, x), atol=1e-5) == (place == "rings")


def test_an_edge_counts_for_its_direction_in_its_cells():
    x = torch.zeros(2, 1, 8, 8, dtype=torch.float64)
    x[0, :, :, 2:] = x[1, :, 6:] = 1
    descriptor = fitted("edges", x, cells=2)
    upright, level = descriptor._maps(x).reshape(2, 4, 2, 2)
    # Half of a cell's pixels touch the step. A diagonal has 1/√2 of the slope, whose sixth power is 1/8.
    strength = np.tanh(1 / np.sqrt(1 / 4 * 1 / 2)) / 2
    left, bottom = np.array([[1, 0], [1, 0]]), np.array([[0, 0], [1, 1]])
    np.testing.assert_allclose(
        upright, np.multiply.outer([1, 1 / 8, 0, 1 / 8], left) * strength, atol=1e-12
    )
    np.testing.assert_allclose(
        level, np.multiply.outer([0, 1 / 8, 1, 1 / 8], bottom) * strength, atol=1e-12
    )


@pytest.mark.parametrize("mirror", [False, True])
def test_mirror_makes_a_set_equal_its_mirror_image(mirror):
    x = frames(6, 3, 12, 12)
    descriptor = fitted("edges", x, mirror=mirror)
    assert torch.allclose(matrices(descriptor, x), matrices(descriptor, x.flip(-1))) == mirror


@pytest.mark.parametrize("count", [8, 50])
def test_principal_axes_agree_with_scikit_learn(count):
    vectors = frames(count, 20)
    mean, axes = principal_axes(vectors, 5)
    theirs = PCA(5).fit_transform(vectors.numpy())
    theirs /= np.sqrt(np.mean(theirs**2))
    np.testing.assert_allclose(((vectors - mean) @ axes).abs(), np.abs(theirs), atol=1e-8)


@pytest.mark.parametrize(("name", "options"), CASES)
@pytest.mark.parametrize("shape", [(1, 1), (2, 3), (9, 70), (40, 40, 3)])
def test_any_frames_give_the_same_matrix_alone_and_in_a_ragged_batch(name, options, shape):
    recordings = list(frames(12, *shape).split([1, 5, 6]))
    descriptor = fitted(name, recordings, **options)
    together = matrices(descriptor, recordings)
    assert torch.linalg.eigvalsh(together).min() > 0
    for one, expected in zip(recordings, together, strict=True):
        torch.testing.assert_close(matrices(descriptor, [one])[0], expected, atol=1e-5, rtol=0)
    assert matrices(fitted(name, recordings[:1], **options), recordings).shape == together.shape


@pytest.mark.parametrize(("name", "options"), CASES)
def test_the_range_of_the_pixels_does_not_matter(name, options):
    x = frames(5, 3, 10, 10)
    other = 255 * x - 100
    expected = matrices(fitted(name, x, **options), x)
    torch.testing.assert_close(
        matrices(fitted(name, other, **options), other), expected, atol=1e-5, rtol=0
    )


@pytest.mark.parametrize("name", ["convolutions", "edges", "pixel_features"])
def test_a_long_video_is_seen_through_evenly_spaced_frames(name):
    x = frames(2, 30, 8, 8)
    descriptor = fitted(name, x, max_frames=3)
    torch.testing.assert_close(descriptor.prepare(x), descriptor.prepare(x[:, [5, 15, 25]]))
