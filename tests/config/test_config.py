import re
from pathlib import Path

import numpy as np
import pytest

from riemcl import UserError
from riemcl.config.reading import read_config, to_yaml
from riemcl.experiment.plan.completing import prepare

CLEAN = "data: {name: digits}\nseed: 10\npretrain:\n  optimizer: {lr: 1e-3}\n"


def resolved(config, *overrides):
    return prepare(read_config(config, overrides)).config


def read_text(text):
    Path("c.yaml").write_bytes(text.encode())
    return read_config("c.yaml")


@pytest.mark.parametrize(
    "text", ["\ufeff" + CLEAN, CLEAN.replace("\n", "\r\n"), CLEAN.replace("\n", "  \n\n") + "# é"]
)
def test_a_file_as_editors_save_it_reads_like_the_clean_one(text):
    assert read_text(text) == {
        "data": {"name": "digits"},
        "seed": 10,
        "pretrain": {"optimizer": {"lr": 0.001}},
    }


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "holds no"),
        ("digits", "holds no"),
        ("seed: 1\nseed: 2", "line 2: the key 'seed' is repeated"),
        ("data:\n\tname: digits", "spaces, not tabs"),
        ("data: !!python/object/apply:os.getcwd []", "line 1"),
        ("a: &a [*a]", "contains itself"),
        ("seed:\xa01\ndata: digits", "non-breaking"),
        ("seed: ${nowhere}", "nowhere"),
        ("#" * 2**21, "larger than"),
        (
            "a0: &a0 [1]\n" + "".join(f"a{i + 1}: &a{i + 1} [{f'*a{i},' * 9}]\n" for i in range(9)),
            "at most",
        ),
    ],
    ids=range(10),
)
def test_a_broken_file_is_refused_with_its_cause(text, message):
    with pytest.raises(UserError, match=message):
        read_text(text)


def test_leading_zeros_are_decimal_and_no_is_text_until_a_flag_wants_it(config):
    assert read_config({}, ["data.key=no", "data.label_key=010"])["data"] == {
        "key": "no",
        "label_key": "010",
    }
    settings = resolved(config, "seed=010", "recenter=no")
    assert (settings.seed, settings.recenter) == (10, False)


def test_numpy_values_are_plain_values(config):
    assert (
        resolved(config | {"descriptor": {"ridge": np.float64(0.25)}}).descriptor["ridge"] == 0.25
    )


def test_written_text_reads_back_unchanged():
    values = {"a": "010", "b": "1e3", "c": "${x}", "d": 1e-5, "e": "null", "f": "é: *"}
    assert read_text(to_yaml(values)) == values


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("pretrain.epoch=3", "unknown key pretrain.epoch. Did you mean 'epochs'?"),
        ("pretrain.optimizer.lrr=3", "unknown key pretrain.optimizer.lrr. Did you mean 'lr'?"),
        ("encoder.name=spdnett", "Did you mean 'spdnet'?"),
        ("encoder.treshold=1", "unknown key encoder.treshold. Did you mean 'threshold'?"),
        ("pretrain.losses.rml.metric.alpah=1", "unknown key pretrain.losses.rml.metric.alpah"),
        ("pretrain.optimizer.lr=.nan", "pretrain.optimizer.lr"),
        ("descriptor.ridge=nan", "descriptor.ridge"),
        ("pretrain.epochs=-1", "pretrain.epochs"),
        ("seed", "must look like dotted.key=value"),
        ("version=2", "version"),
        ("encoder.dims=[9, 4]", "dims starts with 9, but the descriptor gives 6×6"),
        ("pretrain.augmentations={tp: }", "write `tp: {}`"),
        ("pretrain.views=one", "need `pretrain.views: both`"),
        ("pretrain.augmentations={image: {}}", "takes frames"),
        ("train.losses.infonce={}", "belongs in pretrain.losses"),
        ("train.head={name: spd_mlr, metric: {name: lem, beta: -0.3}}", "-0.25 for 4×4"),
        ("descriptor.name=filter_bank", "set data.sfreq"),
        ("alternatives=[{seed: 1}]", "alternatives[0]: cannot change seed"),
        ("device=cuda:99", "not available"),
    ],
)
def test_a_mistake_names_its_key(config, override, message):
    with pytest.raises(UserError, match=re.escape(message)):
        resolved(config, override)


def test_keys_are_checked_before_the_data_is_read():
    with pytest.raises(UserError, match="temprature"):
        resolved(
            {"data": {"name": "arrays", "path": "absent.npz"}},
            "pretrain.losses.infonce.temprature=1",
        )


def test_rml_is_refused_with_dropout_twice_alone(config):
    overrides = ["pretrain.augmentations={dropout_twice: {}}", "pretrain.losses.rml={}"]
    with pytest.raises(UserError, match="differ only after"):
        resolved(config, *overrides)
    assert list(resolved(config, *overrides, "pretrain.augmentations.tp={}").pretrain.losses) == [
        "infonce",
        "rml",
    ]


def test_a_changed_name_drops_the_old_options_in_either_order(config):
    config["train"] = {"head": {"name": "spd_mlr", "metric": {"name": "lem", "beta": 1}}}
    changes = ["train.head.metric.name=lcm", "train.head.metric.theta=0.5"]
    for overrides in (changes, changes[::-1]):
        assert resolved(config, *overrides).train.head["metric"] == {"name": "lcm", "theta": 0.5}


def test_a_file_replaces_the_default_set_and_an_override_edits_it(config):
    assert list(resolved(config, "pretrain.augmentations.ms={}").pretrain.augmentations) == [
        "crop",
        "ms",
    ]
    assert list(
        resolved(config, "pretrain.losses.rml={}", "pretrain.losses.infonce=null").pretrain.losses
    ) == ["rml"]
    config["pretrain"]["augmentations"] = {"ms": {}, "tp": {}}
    assert list(resolved(config).pretrain.augmentations) == ["ms", "tp"]
    assert list(resolved(config, "pretrain.augmentations.ms=null").pretrain.augmentations) == ["tp"]


def test_the_default_descriptor_suits_the_data(config, config_for, matrices):
    assert resolved({"data": config["data"], "pretrain": None}).descriptor["name"] == "covariance"
    assert (
        resolved({"data": config["data"], "pretrain": None}, "data.sfreq=100").descriptor["name"]
        == "filter_bank"
    )
    assert (
        resolved(
            {"data": config_for(*matrices, "spd", "spd")["data"], "pretrain": None}
        ).descriptor["name"]
        == "precomputed"
    )
