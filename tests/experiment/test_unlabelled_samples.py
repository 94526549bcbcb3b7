"""Few and wrong labels, from the config to the report."""

import numpy as np
import pytest
import torch

import riemcl
from riemcl.config.reading import read_config
from riemcl.data.views import Views
from riemcl.experiment.fit.fitting import fit_model
from riemcl.experiment.plan.completing import prepare
from riemcl.job import Job
from riemcl.training.epochs.positives import Neighbours
from riemcl.training.ridge import problem as ridge_problem
from riemcl.training.schedule import TrainingBranch

TWO = {"level": {"descriptor": "gaussian"}, "shape": {"descriptor": "time_basis"}}
NETWORK = {"descriptor": "covariance", "encoder": {"name": "spdnet", "dims": [6, 3]}}


def settings_on(X, y, settings, **arrays):
    np.savez("data.npz", X=X, y=y, **arrays)
    return {"data": {"path": "data.npz", "layout": "channels_time"}, "branches": TWO} | settings


def fit(X, y, settings):
    experiment = prepare(read_config(settings_on(X, y, settings), []))
    return fit_model(experiment, experiment.samples, Job(0))


def waves(count, seed=0, strength=0.5):
    """Three classes, each a wave of its own pace in noise."""
    y, rng = np.arange(count) % 3, np.random.default_rng(seed)
    wave = np.cos(np.pi * (1 + y[:, None, None]) * np.linspace(0, 1, 24))
    return strength * wave + rng.standard_normal((count, 3, 24)), y


def accuracy(model, X, y):
    return (model.predict(X) == y).mean()


def test_a_view_that_moves_samples_between_the_clusters_is_not_kept():
    y = np.arange(120) % 2
    X = np.random.default_rng(0).standard_normal((120, 4, 64)) * np.where(y, 2, 1)[:, None, None]
    train = {"labels_per_class": 2, "contrast": {"gain": {"own": 0}, "rotation": {}}}
    fitted = fit(X, y, {"train": train})
    assert fitted.head_fit.label_use["views"] == ["rotation"]
    assert accuracy(fitted.model, X, y) > 0.98


def test_contrast_makes_the_answers_steadier_under_its_views():
    X, y = waves(90, strength=1.0)
    shifted = X + 0.4 * np.random.default_rng(1).standard_normal((90, 3, 1))
    changes = []
    for views in ({}, {"offset": {}}):
        model = fit(X, y, {"train": {"labels_per_class": 2, "contrast": views}}).model
        clean, moved = (np.log(model.predict_proba(one)) for one in (X, shifted))
        changes.append((moved - clean).std() / clean.std())
    assert changes[1] < 0.7 * changes[0]


def test_self_training_gains_and_is_saved():
    (X, y), new = waves(240, strength=0.4), waves(300, 1, 0.4)
    y_known = np.where(np.arange(240) < 6, y, -1)
    keys = {"branches": {"shape": TWO["shape"]}}
    plain, taught = (
        fit(X, y_known, keys | {"train": {"self_training": on}}) for on in (False, True)
    )
    assert taught.head_fit.label_use == {"self_trained": True}
    assert accuracy(taught.model, *new) > accuracy(plain.model, *new) + 0.05
    taught.model.save("model")
    assert np.array_equal(riemcl.load("model").predict_proba(X), taught.model.predict_proba(X))


@pytest.mark.parametrize("most_selecting", [1200, 150])
def test_the_robust_head_gains_under_wrong_labels(most_selecting, monkeypatch):
    monkeypatch.setattr(ridge_problem, "MOST_SELECTING", most_selecting)
    (X, y), new = waves(240, strength=0.7), waves(600, 1, 0.7)
    plain, robust = (
        fit(X, y, {"train": {"label_noise": 0.3, "robust": on}}) for on in (False, True)
    )
    assert robust.head_fit.label_use["wrong_share"] == pytest.approx(0.3, abs=0.1)
    assert accuracy(robust.model, *new) > accuracy(plain.model, *new)


@pytest.mark.slow
def test_wrong_labels_bring_the_views_in_and_plenty_of_clean_ones_do_not():
    X, y = waves(240, strength=0.7)
    shifted = X + 0.4 * np.random.default_rng(1).standard_normal((240, 3, 1))

    def fitted(noise, views):
        return fit(X, y, {"train": {"label_noise": noise, "robust": True, "contrast": views}})

    def change(model):
        clean, moved = (np.log(model.predict_proba(one)) for one in (X, shifted))
        return (moved - clean).std() / clean.std()

    assert "views" not in fitted(0, {"offset": {}}).head_fit.label_use
    plain, steady = fitted(0.3, {}), fitted(0.3, {"offset": {}})
    assert steady.head_fit.label_use == plain.head_fit.label_use | {"views": ["offset"]}
    assert change(steady.model) < 0.9 * change(plain.model)


def test_the_robust_head_changes_nothing_on_clean_labels():
    X, y = waves(120)
    plain, robust = (fit(X, y, {"train": {"robust": on}}).model for on in (False, True))
    assert np.array_equal(plain.predict_proba(X), robust.predict_proba(X))


@pytest.mark.slow
def test_the_twin_is_the_run_without_unlabelled_samples_and_the_report_says_what_they_added():
    X, y = waves(150)
    is_train, shown = np.arange(150) < 90, (np.arange(150) < 12) | (np.arange(150) >= 90)
    keys = {"branches": "light", "explain": False}
    settings = settings_on(X, np.where(shown, y, -1), keys, is_train=is_train)
    whole = riemcl.run(settings | {"label_curve": True}, out="whole")
    deleted = riemcl.run(settings_on(X[shown], y[shown], keys, is_train=is_train[shown]), out="few")
    assert whole.scores["labelled_only"]["roc_auc"]["mean"] == pytest.approx(
        deleted.scores["model"]["roc_auc"]["mean"]
    )
    assert "labelled_only" not in deleted.scores
    curve = whole["folds"][0]["label_curve"]
    assert [point["labels"] for point in curve] == [3, 6, 12]
    assert curve[-1]["balanced_accuracy"] == whole.scores["model"]["balanced_accuracy"]["mean"]
    page = (whole.folder / "report.html").read_text("utf-8")
    assert "The unlabelled samples" in page and "Would more labels help?" in page


@pytest.mark.parametrize("positives", ["own", "neighbours", "branches"])
def test_a_branch_is_pretrained_towards_any_positives(positives, signals):
    pretrain = {"positives": positives, "epochs": 15, "batch_size": 48, "optimizer": {"lr": 1e-2}}
    fitted = fit(
        *signals, {"branches": TWO | {"net": NETWORK}, "pretrain": pretrain, "train": None}
    )
    losses = fitted.history["pretrain"]["net: infonce"]
    assert np.mean(losses[-3:]) < np.mean(losses[:3])
    before, after = (
        next(model.branches["net"].encoder.parameters()) for model in (fitted.start, fitted.model)
    )
    assert not torch.allclose(before, after, atol=1e-3)


def test_neighbours_are_other_samples_of_the_same_kind(signals):
    X, y = signals
    fitted = fit(X, y, {"branches": {"net": {"descriptor": "covariance"}}})
    branch = fitted.model.branches["net"]
    fed = TrainingBranch(branch.encoder, fitted.feeds["net"], branch.sizes)
    nearest = Neighbours(fed, Views(), Job(0)).nearest
    assert (y[nearest] == y[:, None]).all() and (nearest != np.arange(48)[:, None]).all()


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"train": {"contrast": {"image": {}}}}, "train.contrast.image: it takes frames"),
        ({"train": {"contrast": {"gian": {}}}}, "gain"),
        ({"branches": {"net": NETWORK}, "pretrain": {"positives": "branches"}}, "two or more"),
        (
            {
                "branches": TWO | {"net": NETWORK},
                "pretrain": {"positives": "branches", "losses": {"rml": {}}},
            },
            "other branches give only features",
        ),
    ],
)
def test_settings_that_cannot_work_are_refused(keys, message, signals):
    with pytest.raises(riemcl.UserError, match=message):
        prepare(read_config(settings_on(*signals, keys), []))


def test_the_methods_take_their_constants():
    X, y = waves(60)
    y_known, keys = np.where(np.arange(60) < 6, y, -1), {"branches": {"shape": TWO["shape"]}}
    plain, anchored, usual = (
        fit(X, y_known, keys | {"train": {"self_training": one}}).model.predict(X)
        for one in (False, {"anchor": 1}, True)
    )
    assert (anchored != plain).sum() < (usual != plain).sum()
    with pytest.raises(riemcl.UserError, match=r"unknown key train.robust.strict\b.*strictness"):
        fit(X, y, {"train": {"robust": {"strict": 1}}})
