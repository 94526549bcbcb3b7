"""The manual's examples run, and it names all that is public."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

import riemcl
from riemcl.config.reading import read_config
from riemcl.config.resolving import resolve_config, resolve_data
from riemcl.plugins.registry import registry

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.S | re.M)


def pages_with(*languages):
    pages = [page for page in PAGES if any(blocks(page, language) for language in languages)]
    return pytest.mark.parametrize("page", pages, ids=lambda page: page.name)


@pages_with("python", "yaml")
def test_python_examples_run_and_configs_are_valid(page):
    names = {"__name__": "manual"}
    try:
        exec("\n".join(blocks(page, "python")), names)
        if "riemcl_register" in names:
            names["riemcl_register"](registry())
        for block in blocks(page, "yaml"):
            Path("c.yaml").write_text(block, "utf-8")
            resolve_data(resolve_config({"data": "digits"} | read_config("c.yaml"), {}).data)
    finally:
        registry.cache_clear()


@pages_with("sh")
def test_commands_run(page, cli, face_folder):
    """Sweeps and installs have tests of their own."""
    for line in "".join(blocks(page, "sh")).splitlines():
        words = shlex.split(line, comments=True)
        if words[:1] == ["riemcl"] and words[1] != "sweep":
            code, _, errors = cli(*words[1:])
            assert code == 0, (line, errors)


def test_the_options_page_is_current():
    generated = subprocess.run(
        [sys.executable, ROOT / "docs/options.py"], capture_output=True, check=True
    ).stdout
    assert generated == (ROOT / "docs/options.md").read_bytes(), "run make docs"


def test_every_public_name_is_in_the_manual():
    words = set(re.findall(r"\w+", "".join(page.read_text("utf-8") for page in PAGES)))
    assert {*riemcl.__all__, *riemcl.spd.__all__, *riemcl.testing.__all__} - words == set()


def test_links_lead_somewhere():
    for page in PAGES:
        for target in re.findall(r"\]\(([\w./-]+)[)#]", page.read_text("utf-8")):
            assert (page.parent / target).exists(), (page.name, target)
