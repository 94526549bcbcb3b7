import numpy as np
import pytest

import riemcl
from riemcl import Data, DataWarning
from riemcl.config.resolving import resolve_protocol
from riemcl.data.samples import check_data
from riemcl.evaluation.default_protocol import protocol_for
from riemcl.evaluation.folds import make_folds

NOISE = np.random.default_rng(0).standard_normal((61, 4, 64))


def folds_of(X, y, protocol, **columns):
    samples = check_data(Data(X, "channels_time", labels=y, **columns))
    spec = resolve_protocol(protocol_for(protocol, samples))
    return make_folds(spec, samples, np.random.default_rng(0))


@pytest.mark.filterwarnings("ignore::riemcl.DataWarning")
@pytest.mark.parametrize("name", ["kfold", "holdout", "given", "groups", "time_order", "per_class"])
def test_no_sample_trains_where_its_copy_is_tested(name):
    source = np.random.default_rng(1).permutation(np.arange(120) % 40)
    columns = {
        "given": {"is_train": np.arange(120) < 40},
        "groups": {"groups": np.arange(120) // 20},
    }
    protocol = {"name": name} | ({"train": 10, "test": 3} if name == "per_class" else {})
    folds = folds_of(NOISE[source], source % 2, protocol, **columns.get(name, {}))
    for fold in folds:
        assert not set(source[fold.train]) & set(source[fold.test])
    if name == "given":
        assert len(folds[0].train) == 40
    if name == "kfold":
        assert {len(fold.train) + len(fold.test) for fold in folds} == {120}


@pytest.mark.parametrize(
    ("protocol", "rare", "groups"),
    [({}, 1, None), ({"name": "holdout"}, 1, None), ({}, 3, np.arange(61) // 13)],
)
def test_a_class_that_cannot_be_on_both_sides_only_trains(protocol, rare, groups):
    y = np.where(np.arange(61) < rare, 9, np.arange(61) % 3)
    with pytest.warns(DataWarning, match="class 9 is learned but cannot be scored"):
        folds = folds_of(NOISE, y, protocol, groups=groups)
    assert len(folds) == 5 and all(9 not in y[fold.test] for fold in folds)
    assert sum(9 in y[fold.train] for fold in folds) == 5 - (groups is not None)


def test_a_class_with_fewer_samples_than_folds_is_scored():
    y = np.where(np.arange(61) < 2, 9, np.arange(61) % 3)
    tested = np.concatenate([fold.test for fold in folds_of(NOISE, y, {"name": "kfold"})])
    assert sorted(tested) == list(range(61))


@pytest.mark.slow
def test_a_run_scores_the_other_classes_and_names_the_lone_one():
    y = np.r_[np.arange(60) % 3, 3]
    np.savez("a.npz", X=NOISE * (1 + np.eye(4)[y, :, None]), y=y)
    with pytest.warns(DataWarning):
        result = riemcl.run("light", ["data.path=a.npz", "protocol.folds=2"], "run")
    assert "class 3 is learned but cannot be scored" in result["warnings"][0]
    assert min(score["mean"] for score in result.scores["model"].values()) >= 0.9
