"""Each view changes what it says, and nothing else."""

import numpy as np
import pytest
import torch

import riemcl
from riemcl import spd
from riemcl.testing import check_augmentation

NAMES = ["time_warp", "gain", "offset", "rotation", "channel_mask"]


def view(name, x, **options):
    augmentation = riemcl.create("augmentation", name, **options)
    return augmentation(x, generator=torch.Generator().manual_seed(0))


@pytest.fixture
def x():
    return torch.tensor(np.random.default_rng(0).standard_normal((8, 50, 7))) + 3


@pytest.mark.parametrize("name", NAMES)
def test_padding_changes_nothing(name, x):
    padded = spd.Sets.of([one if k else one[:30] for k, one in enumerate(x)])
    assert not view(name, padded).values[0, 30:].any()
    check_augmentation(riemcl.create("augmentation", name))


def test_a_warp_reads_the_signal_at_other_times():
    time = torch.linspace(0, 1, 200, dtype=torch.float64).expand(16, -1)
    warped = view("time_warp", torch.stack([time, (6 * time).sin()], -1))
    assert torch.allclose(warped[..., 1], (6 * warped[..., 0]).sin(), atol=1e-3)
    assert 0.02 < (warped[..., 0] - time).abs().mean() < 0.15


def test_a_gain_keeps_the_mean_and_an_offset_the_shape(x):
    centred, gained = x - x.mean(1, keepdim=True), view("gain", x)
    factors = (gained - x.mean(1, keepdim=True)) / centred
    assert factors.std(1).max() < 1e-9 < 0.1 < factors.std()
    shifts = view("offset", x) - x
    assert shifts.std(1).max() < 1e-9 < 0.1 < shifts.std()


def test_a_rotation_keeps_the_angles_between_all_vectors(x):
    turned = view("rotation", x)
    before, after = (one[..., :6].reshape(8, -1, 3) for one in (x, turned))
    assert torch.allclose(before @ before.mT, after @ after.mT)
    assert torch.equal(turned[..., 6], x[..., 6]) and not torch.allclose(before, after)


def test_a_mask_leaves_one_channel(x):
    masked = view("channel_mask", x, probability=1.0)
    assert (masked.std(1) > 1e-9).sum(1).tolist() == [1] * 8
    assert torch.allclose(masked.mean(1), x.mean(1))
