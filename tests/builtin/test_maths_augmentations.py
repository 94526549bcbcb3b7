"""Each augmentation against its definition."""

import numpy as np
import pytest
import torch
from maths_helpers import assert_close, feed_of, matrices, normal, spectral

import riemcl
from riemcl import spd
from riemcl.data.views import Views
from riemcl.training.encoding import encode_views

COPIES, SIZE, RANK = 400, 10, 3


def draw(name, x, **options):
    return riemcl.create("augmentation", name, **options)(
        x, generator=torch.Generator().manual_seed(0)
    )


@pytest.fixture(params=["low_rank", "dense"])
def copies(request):
    """One matrix of rank 3 plus a ridge, many times. A repeated row and a padded one add nothing to its span."""
    rows, ridge = normal(RANK, SIZE), torch.full((COPIES,), 0.01).double()
    batch = spd.LowRank(
        torch.cat([rows, rows[:1], 0 * rows[:1]]).expand(COPIES, -1, -1), None, ridge, ridge
    )
    return batch if request.param == "low_rank" else spd.Dense(batch.dense(), ridge)


@pytest.mark.parametrize(("support", "rank"), [("signal", RANK), ("full", SIZE)])
def test_tp_adds_noise_to_the_logarithm_within_its_support(copies, support, rank):
    view = draw("tp", copies, sigma=0.3, support=support)
    noise = spectral(view.dense(), np.log) - spectral(copies.dense(), np.log)
    axes = torch.linalg.eigh(copies.dense()[0]).eigenvectors[:, -rank:]
    inside = axes.T @ noise @ axes
    assert_close(axes @ inside @ axes.T, noise, 1e-9)
    # The Gaussian orthogonal ensemble: twice the variance on the diagonal.
    torch.testing.assert_close(
        inside.square().mean(0), 0.09 / rank * (1 + torch.eye(rank).double()), rtol=0.3, atol=0
    )
    assert float(inside.square().sum((1, 2)).mean()) == pytest.approx(0.09 * (rank + 1), rel=0.08)
    assert isinstance(view, type(copies) if support == "signal" else spd.Dense)


@pytest.mark.parametrize("rank", [2, None])
def test_rp_adds_a_positive_matrix_of_the_given_rank_and_trace(copies, rank):
    for x in (copies, draw("tp", copies)):
        added = torch.linalg.eigvalsh(draw("rp", x, sigma=0.2, rank=rank).dense() - x.dense())
        assert added.min() > -1e-12
        assert ((added > 1e-12).sum(1) == (rank or SIZE)).all()
        assert float((added.sum(1) / x.dense().diagonal(0, 1, 2).sum(1)).mean()) == pytest.approx(
            0.04, rel=0.05
        )


def test_ms_multiplies_by_a_log_normal_factor(copies):
    view, X = draw("ms", copies, sigma=0.5).dense(), copies.dense()
    factors = view[:, :1, :1] / X[:, :1, :1]
    assert_close(view, factors * X, 1e-12)
    assert (float(factors.log().mean()), float(factors.log().std())) == pytest.approx(
        (0, 0.5), abs=0.06
    )


@pytest.mark.parametrize("name", ["tp", "rp", "ms"])
def test_floor_is_a_lower_bound_under_strong_noise(copies, name):
    for x in (copies, spd.Dense(matrices(20, SIZE))):
        view = draw(name, draw("tp", x, sigma=2.0), sigma=2.0)
        values = torch.linalg.eigvalsh(view.dense())
        assert (view.floor <= values[:, 0] + 1e-13 * values[:, -1]).all()
        assert (view.floor > 0).all()


def test_pre_spe_scales_its_noise_to_each_set_and_spares_padding():
    sets = spd.Sets.of([100 + 5 * normal(300, 8), normal(900, 8, seed=1)])
    noise = draw("pre_spe", sets, sigma=0.2).values - sets.values
    assert (float(noise[0, :300].std()), float(noise[1].std())) == pytest.approx(
        (1.0, 0.2), rel=0.05
    )
    assert not noise[0, 300:].any()


@pytest.mark.parametrize("name", ["subsample", "crop"])
@pytest.mark.parametrize("disjoint", [False, True])
def test_selections_keep_real_members_and_disjoint_views_share_none(name, disjoint):
    lengths = [4, 5, 11, 20] * 50
    sets = spd.Sets.of([torch.arange(1.0, length + 1)[:, None] for length in lengths])
    views = Views([riemcl.create("augmentation", name, fraction=0.4, disjoint=disjoint)], 2)
    first, second = views.apply("samples", [sets, sets], torch.Generator().manual_seed(0))
    overlaps, seen = 0, set()
    for row, length in enumerate(lengths):
        one, other = (
            view.values[row, : view.lengths[row], 0].int().tolist() for view in (first, second)
        )
        for members in (one, other):
            assert len(set(members)) == len(members) == max(2, int(0.4 * length))
            assert set(members) <= set(range(1, length + 1))
            assert name == "subsample" or members == list(range(members[0], members[-1] + 1))
            seen.update(members)
        overlaps += bool(set(one) & set(other))
    assert (overlaps == 0) == disjoint
    assert seen == set(range(1, 21))


@pytest.mark.filterwarnings("ignore:flat channels")
def test_disjoint_views_stay_disjoint_through_the_feed():
    # Frame t is the t-th unit vector, so a view's diagonal shows which frames it kept.
    sets = [np.eye(40)[:length] for length in (6, 40, 17, 9, 30)]
    feed = feed_of(
        sets, riemcl.create("descriptor", "covariance", center=False, ridge_absolute=1e-9)
    )
    views = Views([riemcl.create("augmentation", "subsample", disjoint=True)], 2)
    first, second = (
        x.dense().diagonal(0, 1, 2) > 1e-3
        for x in feed.views(np.arange(5), views, torch.Generator())
    )
    assert first.sum(1).tolist() == second.sum(1).tolist() == [3, 20, 8, 4, 15]
    assert not (first & second).any()


def test_image_draws_exactly_the_flips_turns_and_shifts():
    frame = np.arange(25.0).reshape(5, 5)
    mirrored = np.pad(frame, 1, "symmetric")
    cases = [
        ({"shift": 0}, [frame, frame[:, ::-1]]),
        (
            {"shift": 0, "flips": False, "quarter_turns": True},
            [np.rot90(frame, turns) for turns in range(4)],
        ),
        (
            {"shift": 1, "flips": False},
            [mirrored[i : i + 5, j : j + 5] for i in range(3) for j in range(3)],
        ),
    ]
    for options, expected in cases:
        view = draw("image", torch.from_numpy(frame).expand(200, 2, 5, 5), **options).numpy()
        assert {one.tobytes() for one in view[:, 0]} == {one.tobytes() for one in expected}
        assert (view[:, 0] == view[:, 1]).all()


def test_image_rotates_without_stretching():
    down, across = torch.meshgrid(torch.arange(-10.0, 11), torch.arange(-15.0, 16), indexing="ij")
    ramps = torch.stack([down, across]).double().expand(50, -1, -1, -1)
    view = draw("image", ramps, flips=False, shift=0, degrees=30)
    turns = (
        torch.stack([view[..., 16, 15] - view[..., 4, 15], view[..., 10, 21] - view[..., 10, 9]], 2)
        / 12
    )
    assert_close(turns @ turns.mT, torch.eye(2).expand(50, 2, 2), 0.03)
    degrees = turns[:, 0, 1].asin().rad2deg()
    assert -31 < degrees.min() < -20 and 20 < degrees.max() < 31


def test_dropout_twice_masks_the_features_of_both_views_and_leaves_the_matrices():
    encoder = riemcl.create("encoder", "spdnet", size=8, dims=[8, 6])
    feed = feed_of(normal(100, 12, 8).numpy(), riemcl.create("descriptor", "covariance"), encoder)
    views = Views([riemcl.create("augmentation", "dropout_twice", p=0.25)], 2, clean_anchor=True)
    clean = encoder(*next(feed.inputs()))
    first, second = encode_views(
        encoder, feed, np.arange(100), views, torch.Generator().manual_seed(0)
    )
    for view in (first, second):
        kept = view.features != 0
        assert_close(view.features, kept * clean.features / 0.75, 1e-12)
        assert_close(view.spd, clean.spd, 1e-12)
        assert float(kept.double().mean()) == pytest.approx(0.75, abs=0.03)
    assert float(((first.features == 0) & (second.features == 0)).double().mean()) == pytest.approx(
        1 / 16, abs=0.02
    )


def seeded_view(name, **options):
    augmentation = riemcl.create("augmentation", name, sigma=0.5, **options)
    return lambda X: augmentation(X, generator=torch.Generator().manual_seed(0))


@pytest.mark.parametrize(
    ("name", "options"), [("tp", {}), ("tp", {"support": "full"}), ("rp", {}), ("ms", {})]
)
def test_views_of_matrices_are_differentiable(name, options):
    view, X = seeded_view(name, **options), matrices(2, 4)
    leaf = X.clone().requires_grad_()
    assert_close(view(leaf), view(X), 1e-12)
    assert torch.autograd.gradcheck(lambda X: view(spd.sym(X)), leaf, fast_mode=True)
    repeated = torch.eye(4).double()[None].requires_grad_()
    assert 0 < torch.autograd.grad(view(repeated).sum(), repeated)[0].norm() < 100


def test_tp_passes_gradients_to_a_low_rank_batch_and_stays_in_its_span():
    signals = normal(2, 6, 3).requires_grad_()
    batch = riemcl.nn.Covariance(low_rank=True)(signals)
    change = seeded_view("tp")(batch).dense() - batch.dense()
    assert torch.linalg.matrix_rank(change, rtol=1e-9).tolist() == [2, 2]
    assert 0 < torch.autograd.grad(change.sum(), signals)[0].norm() < 100
