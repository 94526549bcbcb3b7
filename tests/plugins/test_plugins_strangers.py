"""Plain third-party plugins of every interface, in whole runs."""

import numpy as np
import pytest
import torch
from plugin_helpers import installed, small_config, write_package

import riemcl
from riemcl.cli.listing import print_listing


@pytest.fixture(autouse=True, scope="module")
def strangers(tmp_path_factory):
    site = tmp_path_factory.mktemp("site")
    write_package(site, "stranger", "stranger_plugins")
    with installed(site):
        yield


def assert_learns(config, folder, *overrides):
    assert (
        riemcl.run(config, overrides, out=folder / "run").scores["model"]["accuracy"]["mean"]
        >= 0.85
    )
    return riemcl.load(folder / "run/folds/0/model")


@pytest.fixture(scope="module")
def untrained_weight(tmp_path_factory):
    """Every run here has one seed, so all start from it."""
    folder = tmp_path_factory.mktemp("untrained")
    return assert_learns(
        small_config(folder) | {"pretrain": None}, folder, "train.freeze_encoder=true"
    ).encoder.weights[0]


def assert_pretraining_moves_the_encoder(config, folder, untrained_weight):
    # Two small steps: further away, and it would not have started there.
    assert 1e-3 < (assert_learns(config, folder).encoder.weights[0] - untrained_weight).norm() < 0.5


@pytest.mark.parametrize(
    ("name", "ragged"),
    [
        ("jitter", False),
        ("jitter", True),
        ("drop_first", True),
        ("ridge", True),
        ("feature_jitter", True),
    ],
)
@pytest.mark.slow
def test_a_dense_augmentation_at_each_stage(tmp_path, name, ragged, untrained_weight):
    config = small_config(tmp_path, ragged=ragged)
    # This loss has no gradient unless the views differ.
    config["pretrain"] |= {"augmentations": {name: {}}, "losses": {"agreement": {}}}
    assert_pretraining_moves_the_encoder(config, tmp_path, untrained_weight)


@pytest.mark.slow
def test_dense_and_built_in_augmentations_in_one_chain(tmp_path):
    config = small_config(tmp_path, ragged=True)
    chain = ["jitter", "drop_first", "subsample", "tp", "ridge", "rp", "ms", "feature_jitter"]
    config["pretrain"] |= {"views": "both", "augmentations": {name: {} for name in chain}}
    assert_learns(config, tmp_path)


@pytest.mark.parametrize(
    ("encoder", "head", "dtype"),
    [
        ("bilinear", "flat", "float64"),
        ("bilinear", "spd_mlr", "float32"),
        ("pooling", "hidden", "float64"),
    ],
)
@pytest.mark.slow
def test_an_encoder_and_a_head(tmp_path, encoder, head, dtype):
    config = small_config(tmp_path, ragged=encoder == "bilinear") | {
        "encoder": {"name": encoder},
        "dtype": dtype,
    }
    config["pretrain"] |= {"augmentations": {"jitter": {}}, "losses": {"infonce": {}, "rml": {}}}
    config["train"] |= {"head": {"name": head}, "freeze_encoder": False}
    model = assert_learns(config, tmp_path)
    assert type(model.encoder).__name__.lower() == encoder
    gains = np.array([[[4, 4, 4, 1, 1, 1]], [[1, 1, 1, 4, 4, 4]]])
    assert model.predict(np.random.default_rng(1).normal(size=(2, 30, 6)) * gains).tolist() == [
        0,
        1,
    ]


@pytest.mark.slow
def test_a_metric_with_only_a_distance_works_in_rml(tmp_path, untrained_weight):
    config = small_config(tmp_path, ragged=True)
    config["pretrain"]["losses"] = {"rml": {"metric": {"name": "stein"}}}
    assert_pretraining_moves_the_encoder(config, tmp_path, untrained_weight)


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        (
            ["train.head.name=spd_mlr", "train.head.metric.name=stein"],
            "train.head: .*Stein has no `mlr_logits`",
        ),
        (["encoder.batch_norm={name: stein}"], "encoder: .*Stein has no `mean`"),
        (
            ["encoder.batch_norm={name: unfinished}"],
            "'unfinished' of stranger does not define phi_inverse",
        ),
        (
            ["encoder.name=bilinear", "pretrain.losses.rml.space=projected_log"],
            "needs the tap 'projected_log'",
        ),
    ],
)
def test_what_a_plugin_lacks_is_refused_before_training(tmp_path, overrides, message):
    with pytest.raises(riemcl.UserError, match=message):
        riemcl.run(small_config(tmp_path), overrides, out=tmp_path / "run")
    assert not (tmp_path / "run").exists()


def test_options_come_from_any_kind_of_signature():
    X = torch.eye(1)[None].double()
    metric = riemcl.create("metric", "weighted_log", alpha=4, factor="3")
    assert metric.dist(X, np.e * X).item() == pytest.approx(6)
    assert riemcl.create("augmentation", "jitter", amount=2).amount == 2
    with pytest.raises(riemcl.UserError, match=r"metric\.factor: expected a valid number"):
        riemcl.create("metric", "scaled_log", factor="large")
    with pytest.raises(riemcl.UserError, match="Did you mean 'amount'"):
        riemcl.create("augmentation", "jitter", amuont=2)
    with pytest.raises(riemcl.UserError, match=r"unknown key loss\.margin"):
        riemcl.create("loss", "agreement", margin=2)
    with pytest.raises(riemcl.UserError, match="flat needs `classes`"):
        riemcl.create("head", "flat", size=3)


def test_the_list_shows_options_without_those_that_the_run_supplies(capsys):
    print_listing(None)
    text = " ".join(capsys.readouterr().out.split())
    assert "weighted_log (stranger 1.0) options: alpha=1.0, factor=1.0, notes=[]" in text
    assert "bilinear (stranger 1.0) options: width=3 " in text
    assert "flat (stranger 1.0) options: none" in text
