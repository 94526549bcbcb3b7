import itertools

import pytest
import torch

import riemcl
from riemcl.testing import check_recipe, check_solver


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "layout"),
    [("auto", "time_channels"), ("light", "channels_time"), ("auto", "spd"), ("auto", "frames")],
)
def test_the_built_in_recipes_conform(name, layout):
    check_recipe(riemcl.create("recipe", name), layout=layout)


@pytest.mark.parametrize(
    "name", ["ridge", "logistic", pytest.param("epochs", marks=pytest.mark.slow)]
)
def test_the_built_in_solvers_conform(name):
    check_solver(riemcl.create("solver", name))


ONE = {"one": {"descriptor": "covariance"}}
SEEDS = itertools.count(1)


@pytest.mark.parametrize(
    ("config", "fault"),
    [
        (lambda: {}, "with `branches`"),
        (lambda: {"branches": ONE, "protocol": "kfold"}, "may not set protocol"),
        (lambda: {"branches": ONE, "monitor": next(SEEDS)}, "another config each time"),
        (lambda: {"branches": {"one": {"descriptor": "none"}}}, "unknown descriptor"),
    ],
)
def test_a_faulty_recipe_is_caught(config, fault):
    recipe = type("Faulty", (riemcl.Recipe,), {"config": lambda self, data: config()})
    with pytest.raises(AssertionError, match=fault):
        check_recipe(recipe())


def drifting(self, problem):
    problem.logistic()
    width = problem.vectors("first").shape[1]
    problem.add("first", torch.zeros(2, width), torch.tensor([0.1 * next(SEEDS), 0]))


@pytest.mark.parametrize(
    ("members", "fault"),
    [
        ({"fit": lambda self, problem: None}, "gets 50% of two easy classes"),
        ({"fit": lambda self, problem: None, "validates": True}, "calls neither"),
        ({"fit": drifting}, "two fits differ"),
    ],
)
def test_a_faulty_solver_is_caught(members, fault):
    with pytest.raises(AssertionError, match=fault):
        check_solver(type("Faulty", (riemcl.Solver,), members)())
