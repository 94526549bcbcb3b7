"""Descriptors that learn or hold weights, and baselines."""

import numpy as np
import pytest
import torch
from plugin_helpers import installed, write_package
from sklearn.decomposition import PCA

import riemcl
from riemcl import testing
from riemcl.plugins.registry import registry

FROZEN = {"pretrain": None, "encoder": {"dims": "full"}, "train": {"freeze_encoder": True}}


class Spy(riemcl.Descriptor):
    seen = []  # noqa: RUF012

    def fit(self, recordings, labels):
        self.seen.append(labels.tolist())

    def prepare(self, x):
        return x


class RandomLayers(riemcl.Descriptor):
    def __init__(self, channels: int):
        super().__init__()
        self.layers = torch.nn.Sequential(torch.nn.Linear(channels, 5), torch.nn.Dropout()).double()
        self.mixings = {
            "real": [np.random.default_rng().standard_normal((5, 5))],
            "gain": torch.randn(5, dtype=torch.cdouble),
        }

    def prepare(self, x):
        return (
            self.layers(x) @ torch.from_numpy(self.mixings["real"][0]) * self.mixings["gain"].abs()
        )


class RandomModule(riemcl.Descriptor, torch.nn.Module):
    def __init__(self, channels: int):
        torch.nn.Module.__init__(self)
        riemcl.Descriptor.__init__(self)
        self.weight = torch.nn.Parameter(torch.randn(channels, 5))

    def prepare(self, x):
        return x @ self.weight


class Unsavable(riemcl.Descriptor):
    def fit(self, recordings, labels):
        self.pca = PCA(2).fit(recordings.values.flatten(0, 1))

    def prepare(self, x):
        return x @ torch.from_numpy(self.pca.components_.T)


class BatchCentred(riemcl.Descriptor):
    def prepare(self, x):
        return x - x.mean(0)


class Unnormalised(riemcl.Baseline):
    def fit(self, train):
        pass

    def predict(self, test):
        return np.ones((len(test), test.classes))


class Unseeded(Unnormalised):
    def predict(self, test):
        return np.random.default_rng().dirichlet(np.ones(test.classes), len(test))


class OnlySeenClasses(Unnormalised):
    def predict(self, test):
        return np.full((len(test), 2), 0.5)


@pytest.fixture
def register():
    yield lambda kind, cls: registry().add(kind, "mine", cls)
    registry.cache_clear()


def test_a_descriptor_sees_only_the_labels_that_training_may_see(register, config, signals):
    register("descriptor", Spy)
    Spy.seen.clear()
    y = signals[1]
    riemcl.run(
        config | FROZEN,
        ["descriptor=mine", "train.labels_per_class=4", "train.label_noise=0.25"],
        "a",
    )
    rehearsed, seen = Spy.seen[0], np.array(Spy.seen[-1])
    assert len(rehearsed) < len(seen) == 32
    assert (seen >= 0).sum() == 12
    assert ((seen >= 0) & (seen != y[:32])).sum() == 3


@pytest.mark.slow
def test_changing_the_hidden_labels_changes_nothing_that_a_descriptor_learns(
    register, config_for, signals
):
    register("descriptor", Spy)
    X, y = signals

    def shown(labels, name):
        Spy.seen.clear()
        riemcl.run(
            config_for(X, labels) | FROZEN, ["descriptor=mine", "train.labels_per_class=2"], name
        )
        return list(Spy.seen)

    assert shown(y, "a") == shown(np.concatenate([y[:32], y[:31:-1]]), "b")


@pytest.mark.filterwarnings("error::riemcl.DataWarning")
@pytest.mark.parametrize("cls", [RandomLayers, RandomModule])
def test_a_descriptors_weights_are_saved(register, signals, cls):
    register("descriptor", cls)
    X, y = signals
    model = riemcl.SPDClassifier(FROZEN, descriptor="mine").fit(X, y).model_
    model.save("model")
    np.testing.assert_array_equal(riemcl.load("model").predict_proba(X), model.predict_proba(X))


def test_what_cannot_be_saved_is_refused_before_training(register, signals):
    register("descriptor", Unsavable)
    with pytest.raises(riemcl.UserError, match="descriptor: a saved model would not answer"):
        riemcl.SPDClassifier(FROZEN, descriptor="mine").fit(*signals)


def built_in(kind, but):
    return [p.name for p in registry().plugins(kind) if p.package == "riemcl" and p.name not in but]


@pytest.mark.parametrize("name", built_in("descriptor", but=["backbone"]))
def test_built_in_descriptors_conform(name):
    testing.check_descriptor(riemcl.create("descriptor", name, channels=4, classes=2, sfreq=100))


@pytest.mark.parametrize("name", ["tangent", "mdm", "csp"])
def test_built_in_baselines_conform(name):
    testing.check_baseline(riemcl.create("baseline", name))


@pytest.mark.parametrize(
    ("check", "plugin", "message"),
    [
        (testing.check_descriptor, Unsavable(), "after loading"),
        (testing.check_descriptor, BatchCentred(), "depends on the others"),
        (testing.check_baseline, Unnormalised(), "add up to 1"),
        (testing.check_baseline, Unseeded(), "two fits differ"),
        (testing.check_baseline, OnlySeenClasses(), "must have shape"),
    ],
)
def test_each_check_catches_its_fault(check, plugin, message):
    with pytest.raises(AssertionError, match=message):
        check(plugin)


def test_a_baselines_wrong_shape_is_named(register, config):
    register("baseline", OnlySeenClasses)
    with pytest.raises(riemcl.UserError, match=r"baselines.mine: predict must give .* \(16, 3\)"):
        riemcl.run(config | FROZEN, ["baselines=[mine]"], "a")


THEIR_GAUSSIAN = """
import riemcl

class Theirs(riemcl.Descriptor):
    def prepare(self, x):
        return x[..., :2]

@riemcl.hookimpl
def riemcl_register(registry):
    registry.add("descriptor", "gaussian", Theirs)
"""


def test_a_stranger_keeps_a_name_that_became_built_in_and_models_keep_their_package(
    tmp_path, signals
):
    X, y = signals

    def saved(folder):
        model = riemcl.SPDClassifier(FROZEN, descriptor="gaussian").fit(X, y).model_
        model.save(folder)
        return model.embed(X)

    ours = saved("ours")
    write_package(tmp_path / "site", "theirs", "their_plugin", THEIR_GAUSSIAN)
    with installed(tmp_path / "site"):
        assert registry().problems == []
        assert saved("theirs").shape == (48, 3)
        riemcl.load("ours").save("ours again")
        np.testing.assert_array_equal(riemcl.load("ours again").embed(X), ours)
    with pytest.raises(riemcl.UserError, match="'gaussian' from the package theirs"):
        riemcl.load("theirs")
