import doctest

import pytest

import riemcl
import riemcl.nn

MAIN = [
    "run",
    "fit",
    "load",
    "Model",
    "SPDClassifier",
    "SPDRegressor",
    "audit",
    "suggest",
    "create",
]
NAMES = [(riemcl, name) for name in MAIN] + [(riemcl.nn, name) for name in riemcl.nn.__all__]


@pytest.mark.slow
@pytest.mark.parametrize(("module", "name"), NAMES, ids=[name for _, name in NAMES])
def test_a_main_name_has_an_example_that_runs(module, name):
    example = doctest.DocTestParser().get_doctest(getattr(module, name).__doc__, {}, name, None, 0)
    failed, tried = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(example)
    assert tried
    assert not failed
