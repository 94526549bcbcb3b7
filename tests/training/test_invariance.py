"""The whitening behind `train.invariance`, against its dense formula."""

import numpy as np
import pytest
from maths_helpers import assert_close, normal, spectral
from torch.nn.functional import pad

from riemcl.training.invariance import view_whitening


@pytest.mark.parametrize("width", [4, 30], ids=["few_entries", "more_entries_than_views"])
@pytest.mark.parametrize("strength", [0.5, 20.0])
def test_it_is_the_inverse_root_of_the_views_scatter(width, strength):
    views, rows = normal(3, 5, width) + 10 * normal(5, width, seed=1), normal(7, width, seed=2)
    scatter = sum(np.cov(views[:, sample].numpy().T) for sample in range(5))
    penalty = np.eye(width) + strength * scatter / (np.trace(scatter) / width)
    expected = rows @ spectral(penalty, lambda x: x**-0.5)
    assert_close(view_whitening(views, strength)(rows), expected, 1e-9)


def test_entries_that_never_vary_pass_through_and_do_not_weaken_the_rest():
    views, rows = normal(4, 5, 3), normal(7, 6, seed=1)
    whitened = view_whitening(pad(views, (0, 3)), 2.0)(rows)
    assert_close(whitened[:, 3:], rows[:, 3:], 1e-12)
    assert_close(whitened[:, :3], view_whitening(views, 2.0)(rows[:, :3]), 1e-12)
