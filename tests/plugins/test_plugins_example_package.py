"""The example package, installed by pip from a copy outside the repository, through the command line."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from plugin_helpers import installed, small_config

import riemcl
from riemcl.cli.listing import print_listing
from riemcl.plugins.registry import registry

EXAMPLE = Path(__file__).parents[2] / "plugins" / "riemcl-example"
SQUARE_ROOT = {"name": "square_root"}


def python(*arguments, folder):
    environment = os.environ | {"PYTHONPATH": str(folder / "site")}
    done = subprocess.run(
        [sys.executable, "-m", *arguments],
        cwd=folder,
        env=environment,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("outside")
    shutil.copytree(EXAMPLE, folder / "source")
    offline = ["--no-deps", "--no-index", "--no-build-isolation", "--disable-pip-version-check"]
    python("pip", "install", *offline, "--target", "site", "./source", folder=folder)
    return folder


@pytest.fixture(scope="module")
def run(folder):
    config = small_config(folder, ragged=True)
    config["pretrain"] |= {
        "augmentations": {"channel_gain": {"sigma": 0.2}},
        "losses": {"align_uniform": {}, "rml": {"metric": SQUARE_ROOT}},
    }
    config["train"]["head"] = {"name": "spd_mlr", "metric": SQUARE_ROOT}
    (folder / "config.yaml").write_text(yaml.safe_dump(config))
    python(
        "riemcl",
        "run",
        "config.yaml",
        "encoder.batch_norm={name: square_root}",
        "--out",
        "run",
        folder=folder,
    )
    return folder / "run"


def test_square_root_works_as_a_head_in_rml_and_in_batch_norm(folder, run):
    assert (
        json.loads((run / "result.json").read_text("utf-8"))["scores"]["model"]["accuracy"]["mean"]
        >= 0.85
    )
    with installed(folder / "site"):
        model = riemcl.load(run / "folds/0/model")
    assert {type(user.metric).__name__ for user in (model.head, *model.encoder.norms)} == {
        "SquareRoot"
    }
    assert model.config.pretrain.losses["rml"]["metric"] == SQUARE_ROOT


def test_the_list_shows_its_options_and_its_package(folder, capsys):
    with installed(folder / "site"):
        print_listing(None)
    text = " ".join(capsys.readouterr().out.split())
    assert "square_root (riemcl-example 0.1.0) The Frobenius distance" in text
    assert (
        text.split("channel_gain (riemcl-example 0.1.0)")[1]
        .split("options: ")[1]
        .startswith("sigma=0.1 ")
    )


def test_a_saved_model_names_the_plugin_that_is_not_installed(run):
    if any(plugin.name == "square_root" for plugin in registry().plugins("metric")):
        pytest.skip("riemcl-example is installed in this environment")
    with pytest.raises(
        riemcl.UserError, match=r"metric 'square_root' from the package riemcl-example 0\.1\.0"
    ):
        riemcl.load(run / "folds/0/model")


def test_its_own_tests_pass(folder):
    python("pytest", "source/tests", folder=folder)
