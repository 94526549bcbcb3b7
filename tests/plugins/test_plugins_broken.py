"""Broken and clashing packages are named, and stop nothing that does not use them."""

import pytest
from plugin_helpers import installed, small_config, write_package

import riemcl
from riemcl.cli.listing import print_listing

PACKAGE = """
import riemcl

class Mine(riemcl.Metric):
    def squared_dist(self, X, Y):
        return (X - Y).square().sum((-2, -1))

@riemcl.hookimpl
def riemcl_register(registry):
    registry.add("metric", "NAME", Mine)
"""
BROKEN = {
    "a_import": ("import a_module_that_is_missing", "No module named 'a_module_that_is_missing'"),
    "b_exit": ("raise SystemExit(1)", "SystemExit"),
    "c_hook": (PACKAGE.replace("riemcl_register", "riemcl_regsiter"), "riemcl_regsiter"),
    "d_mark": (PACKAGE.replace("@riemcl.hookimpl", ""), "@riemcl.hookimpl"),
    "e_kind": (PACKAGE.replace('"metric"', '"metrics"'), "Did you mean 'metric'"),
    "f_base": (PACKAGE.replace("(riemcl.Metric)", ""), "subclass of riemcl.Metric"),
}
WORKING = {"one": "shared", "other": "shared", "usurper": "lem", "z_sound": "sound"}


@pytest.fixture(autouse=True, scope="module")
def packages(tmp_path_factory):
    site = tmp_path_factory.mktemp("site")
    for package, (source, _) in BROKEN.items():
        write_package(site, package, f"plugin_{package}", source)
    for package, name in WORKING.items():
        write_package(site, package, f"plugin_{package}", PACKAGE.replace("NAME", name))
    with installed(site):
        yield


def test_the_list_names_each_problem(capsys):
    print_listing("metric")
    listed, warnings = capsys.readouterr()
    assert "sound  (z_sound 1.0)" in listed
    for package, (_, cause) in BROKEN.items():
        assert any(
            f"of {package} failed" in line and cause in line for line in warnings.splitlines()
        ), package
    assert "'shared' is registered by one and other" in warnings
    assert "'lem' of usurper is used in place of the built-in one" in warnings


def test_a_clashing_name_is_refused_but_a_built_in_gives_way():
    with pytest.raises(riemcl.UserError, match="registered by one and other"):
        riemcl.create("metric", "shared")
    assert type(riemcl.create("metric", "lem")).__name__ == "Mine"


def test_an_unknown_name_points_to_the_broken_packages():
    with pytest.raises(riemcl.UserError, match=r"unknown metric 'theirs'.*a_import failed to load"):
        riemcl.create("metric", "theirs")


@pytest.mark.slow
def test_a_run_that_uses_none_of_them_goes_on(tmp_path):
    result = riemcl.run(
        small_config(tmp_path), ["pretrain.losses.rml.metric.name=sound"], out=tmp_path / "run"
    )
    assert result.scores["model"]["accuracy"]["mean"] >= 0.85
