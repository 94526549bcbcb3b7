"""Input past a limit, damaged files, and terminals and devices other than ours."""

import io
import json
import sys
from pathlib import Path

import numpy as np
import pytest
import torch

import riemcl
from riemcl.cli import main
from riemcl.cluster import folds
from riemcl.config.reading import read_config, to_yaml
from riemcl.config.schema import Config, DataKeys
from riemcl.job import Checkpoints
from riemcl.plugins.registry import KINDS, registry
from riemcl.sweep import running
from riemcl.sweep.settings import Sweep


def unbounded(schema, key=""):
    """The numbers in a JSON schema that lack a lower or an upper bound."""
    if isinstance(schema, list):
        return [found for inner in schema for found in unbounded(inner, key)]
    if not isinstance(schema, dict) or {"enum", "const"} & schema.keys():
        return []
    if schema.get("type") in ("integer", "number"):
        has = [
            {side, f"exclusive{side.title()}"} & schema.keys() for side in ("minimum", "maximum")
        ]
        return [] if all(has) else [key]
    return [found for name, inner in schema.items() for found in unbounded(inner, f"{key}.{name}")]


def test_every_numeric_option_has_both_bounds():
    registry()  # which declares the kinds
    plugins = [p for kind in KINDS for p in registry().plugins(kind) if p.package == "riemcl"]
    models = {f"{p.kind} {p.name}": p.signature.model for p in plugins}
    models |= {"config": Config, "data": DataKeys, "sweep": Sweep}
    assert len(models) > 50
    assert [
        key for name, model in models.items() for key in unbounded(model.model_json_schema(), name)
    ] == []


@pytest.mark.parametrize(
    "override",
    [
        "protocol={name: holdout, repeats: 1000000000}",
        "descriptor={name: filter_bank, order: 100000}",
        "descriptor={name: pixel_features, sigmas: [1e9]}",
        "pretrain.epochs=1e12",
    ],
)
def test_a_huge_number_is_refused_before_the_data_is_read(override):
    with pytest.raises(riemcl.UserError, match="less than or equal"):
        riemcl.run({"data": {"path": "nowhere.npz"}}, [override])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            "a0: x\n" + "".join(f"a{k + 1}: {f'${{a{k}}}' * 9}\n" for k in range(13)),
            "too many values",
        ),
        (
            "a0: [1]\n" + "".join(f"a{k + 1}: {[f'${{..a{k}}}'] * 9}\n" for k in range(13)),
            "too many values",
        ),
        ("a: ${b}\nb: ${a}", "circle"),
        ("a: b\nb: ${c.${a}}", "cannot hold another"),
        ("a: " + "[" * 200 + "]" * 200, "nested more than"),
        ("a: " + "[" * 5000 + "]" * 5000, "nested more than"),
        ("a: !!int x", "not valid YAML"),
    ],
    ids=["text", "lists", "circle", "nested", "deep", "deeper", "tag"],
)
def test_a_config_that_would_explode_is_refused(text, message):
    Path("c.yaml").write_text(text)
    with pytest.raises(riemcl.UserError, match=message):
        read_config("c.yaml")


def test_ordinary_references_resolve(monkeypatch):
    monkeypatch.setenv("FOLDER", "here")
    given = {
        "a": {"b": [3], "c": "${.b[0]}"},
        "d": "${oc.env:FOLDER}/${a.c}",
        "e": "${oc.env:UNSET_HERE,${a.c}}",
    }
    assert read_config(given) == {"a": {"b": [3], "c": 3}, "d": "here/3", "e": "3"}


@pytest.mark.parametrize(
    "text", ["a${oc.env:HOME}", "é\t${oc.env:HOME}", "a\\${oc.env:HOME}", "a\\\\${x}\\", "${"]
)
def test_text_stays_text_when_a_written_config_is_read_again(text):
    Path("c.yaml").write_text(to_yaml({text: [text]}), "utf-8")
    assert read_config("c.yaml") == {text: [text]}


def test_a_class_that_looks_like_a_formula_is_quoted_in_the_header(cli, config_for, signals):
    config = config_for(signals[0], np.array(["a;=1+1", "b", "c"])[signals[1]])
    riemcl.fit(config, out="a")
    assert (
        '"p_a;=1+1"'
        in cli("predict", "a", config["data"]["path"], "--device", "cpu")[1].splitlines()[0]
    )


def test_zeroed_bytes_are_noticed_in_a_checkpoint_and_in_a_model(config):
    checkpoints = Checkpoints(Path("kept"))
    checkpoints.save("train", {"weights": torch.ones(100)}, {"epochs": 1}, last=False)
    assert checkpoints.load("train")[1] == {"epochs": 1}
    riemcl.fit(config, out="a")
    opens = {
        "kept/train.safetensors": lambda: checkpoints.load("train"),
        "a/model/model.json": lambda: riemcl.load("a"),
        "a/model/weights.safetensors": lambda: riemcl.load("a"),
    }
    for name, open_it in opens.items():
        whole = Path(name).read_bytes()
        Path(name).write_bytes(whole[:-132] + bytes(32) + whole[-100:])
        with pytest.raises(riemcl.UserError, match="damaged"):
            open_it()
        Path(name).write_bytes(whole)


def test_a_decomposition_that_fails_is_a_named_stop(config, monkeypatch):
    def failing(*_):
        raise torch.linalg.LinAlgError("it did not converge.")

    monkeypatch.setattr("riemcl.experiment.fit.fitting.pretrain", failing)
    with pytest.raises(riemcl.TrainingError, match=r"did not converge\. Try dtype=float64"):
        riemcl.run(config, out="a")


@pytest.mark.parametrize("encoding", ["ascii", "cp1251", "cp1252"])
def test_any_terminal_can_show_the_output(monkeypatch, encoding):
    stream = io.TextIOWrapper(io.BytesIO(), encoding, write_through=True)
    monkeypatch.setattr(sys, "stdout", stream)
    monkeypatch.setattr(sys, "argv", ["riemcl", "list", "metric"])
    with pytest.raises(SystemExit) as stop:
        main()
    assert not stop.value.code
    assert b"power_euclidean" in stream.buffer.getvalue()


def test_a_model_is_saved_into_a_linked_or_an_empty_folder(config, monkeypatch):
    model, replace = riemcl.fit(config, out="a").model, Path.replace

    def as_on_windows(self, target):
        if Path(target).is_dir():
            raise PermissionError(target)
        return replace(self, target)

    monkeypatch.setattr(Path, "replace", as_on_windows)
    Path("empty").mkdir()
    Path("link").symlink_to("empty")
    model.save("link")
    assert Path("link").is_symlink()
    assert riemcl.load("empty").classes.tolist() == [0, 1, 2]


def test_load_takes_a_torch_device_and_names_one_that_it_cannot_use(config):
    riemcl.fit(config, out="a")
    assert riemcl.load("a", torch.device("cpu")).device.type == "cpu"
    with pytest.raises(riemcl.UserError, match="device: mps"):
        riemcl.load("a", "mps")


def test_cuda_is_left_to_a_clusters_nodes_but_required_here(cli, config, workers, monkeypatch):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 0)
    monkeypatch.setattr(running, "check_address", lambda address: None)
    with pytest.raises(riemcl.UserError, match="cuda is not available"):
        running.run_sweep(config, ["device=cuda"], "a")
    workers.limit = 0
    with pytest.raises(KeyboardInterrupt):  # it got as far as the workers
        running.run_sweep(config, ["device=cuda"], "b", address="head:1")


@pytest.mark.slow
def test_run_on_a_cluster_writes_what_a_local_run_does_and_resumes_one(cli, config, monkeypatch):
    evaluated = []

    def last_first(tasks, address):
        for task in reversed(tasks):
            evaluated.append(task.fold.number)
            yield task, folds.evaluate_here(task)

    monkeypatch.setattr(folds, "check_address", lambda address: None)
    monkeypatch.setattr(folds, "evaluate_on_cluster", last_first)
    Path("c.json").write_text(json.dumps(config | {"protocol": {"name": "kfold", "folds": 3}}))
    for name in ("local", "resumed"):
        assert cli("run", "c.json", "--out", name)[0] == 0
    Path("resumed/folds/1/fold.json").unlink()
    assert cli("run", "c.json", "--out", "resumed", "--resume", "--address", "head:1")[0] == 0
    assert evaluated == [1]
    assert cli("run", "c.json", "--out", "spread", "--address", "head:1")[0] == 0
    assert (
        len({Path(name, "predictions.csv").read_text() for name in ("local", "resumed", "spread")})
        == 1
    )
    assert {path.name for path in Path("spread").iterdir()} == {
        path.name for path in Path("local").iterdir()
    }
