"""A recipe gives a plain config, which any key then edits."""

from pathlib import Path

import numpy as np
import pytest

import riemcl
from riemcl.config.reading import read_config, to_yaml
from riemcl.experiment.plan.completing import prepare
from riemcl.sweep import run_sweep


@pytest.fixture
def completed(signals):
    np.savez("data.npz", X=signals[0], y=signals[1])
    return lambda *overrides, config="light": (
        prepare(read_config(config, ["data.path=data.npz", *overrides])).config
    )


def test_adding_removing_and_editing_a_branch_keep_the_rest(completed):
    plain = completed().plain()
    edited = completed(
        "branches.mine.descriptor=covariance",
        "branches.pyramid=null",
        "branches.waveform_12.descriptor.waves=5",
    ).plain()
    assert edited["branches"].pop("mine")["descriptor"]["name"] == "covariance"
    del plain["branches"]["pyramid"]
    plain["branches"]["waveform_12"]["descriptor"]["waves"] = 5
    assert edited == plain
    assert edited["train"]["self_training"] and edited["train"]["solver"]["name"] == "ridge"


def test_a_file_edits_a_recipe_as_overrides_do_and_the_result_is_a_plain_config(completed):
    config = {"recipe": {"name": "auto", "waves": [3]}, "branches": {"pyramid": None}}
    found = completed(config=config)
    assert found == completed("recipe.waves=[3]", "branches.pyramid=null", config="auto")
    assert found == completed("branches.pyramid=null", "recipe.waves=[3]", config={})
    assert [name for name in found.branches if "waveform" in name] == ["waveform_3"]
    Path("again.yaml").write_text(to_yaml(found.plain()))
    assert completed(config="again.yaml") == found


def test_a_whole_mapping_replaces_the_recipe(completed):
    config = completed("branches={mine: {descriptor: covariance}}")
    assert list(config.branches) == ["mine"]


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("branches.pyramd=null", "no such branch.*Did you mean 'pyramid'"),
        ("branches.mine.encoder.ridge=0.1", "a new one needs a descriptor"),
        ("branches=ligth", "Did you mean 'light'"),
        ("recipe.drwas=2", "unknown key recipe.drwas"),
        ("train.solver=rigde", "Did you mean 'ridge'"),
    ],
)
def test_a_slip_is_named(completed, override, message):
    with pytest.raises(riemcl.UserError, match=message):
        completed(override)


@pytest.mark.parametrize(
    ("override", "solver", "cause"),
    [
        ("train.epochs=1", "epochs", ", since train.epochs is set"),
        ("train.head={name: spd_mlr, metric: aim}", "epochs", ", since train.head is not linear"),
        ("train.augmentations.gain={}", "logistic", ", since the head is to be shown"),
        ("train.solver=logistic", "logistic", ""),
    ],
)
def test_a_key_that_rules_others_out_is_told(completed, override, solver, cause):
    message = f"solver {solver}{cause}.*cannot act on train.contrast, train.self_training"
    with pytest.warns(riemcl.DataWarning, match=message):
        train = completed(override).train
    assert (train.solver["name"], train.contrast, train.self_training) == (solver, {}, None)


def test_a_descriptor_beside_a_recipe_is_told(completed):
    with pytest.warns(riemcl.DataWarning, match="the recipe's branches are not used"):
        assert completed("descriptor=covariance").branches is None


@pytest.mark.parametrize(
    ("override", "is_one"),
    [("pretrain.epochs=1", True), ("train.head=logeig", True), ("train.penalty=1", False)],
)
def test_without_branches_only_a_part_of_a_network_asks_for_one(completed, override, is_one):
    assert (completed(override, config={}).branches is None) == is_one


def test_one_network_takes_the_ridge_solver_and_what_that_offers(signals):
    X, y = signals
    overrides = ["descriptor=covariance", "encoder=tangent", "train.robust=true"]
    one = riemcl.SPDClassifier(overrides=overrides).fit(X[:30], y[:30])
    as_branch = {"branches": {"main": {"descriptor": "covariance"}}, "train": {"robust": True}}
    same = riemcl.SPDClassifier(as_branch).fit(X[:30], y[:30])
    np.testing.assert_allclose(one.predict_proba(X[30:]), same.predict_proba(X[30:]))
    assert one.score(X[30:], y[30:]) > 0.9


def test_the_ridge_solvers_options_reach_its_choices(signals):
    def fitted(*overrides):
        return riemcl.SPDClassifier("light", overrides=list(overrides)).fit(*signals).model_

    X, choosy = signals[0], ["train.solver.enough_labels=1", "train.solver.negligible=0.99"]
    assert len(fitted(*choosy).branches) < len(fitted().branches)
    np.testing.assert_allclose(
        fitted("train.solver.penalties=[500]").predict_proba(X),
        fitted("train.penalty=500").predict_proba(X),
    )


@pytest.mark.slow
def test_the_shipped_sweep_tunes_auto(signals, workers):
    np.savez("data.npz", X=signals[0][:, :2, :16], y=signals[1], is_train=np.arange(48) < 30)
    smaller = ["sweep.trials=2", "sweep.validation.folds=2", "baselines=[]", "explain=false"]
    smaller += ["recipe.draws=1", "sweep.space.recipe.draws=[1,2]"]
    result = run_sweep("sweep_auto", ["data.path=data.npz", *smaller], out="sweep")
    assert [trial["status"] for trial in result["sweep"]["trials"]] == ["done", "done"]
    best = read_config("sweep/best.yaml")
    assert len(best["branches"]) > 5
    assert best["branches"]["pyramid"]["encoder"]["ridge"] != 0.03
    assert 0.05 <= best["train"]["head"]["metric"]["theta"] <= 0.5
