import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import riemcl


def test_a_moved_model_answers_alike_and_holds_no_pickle(config, signals):
    expected = riemcl.fit(config, out="a").model.predict_proba(signals[0])
    shutil.move("a/model", "elsewhere")
    Path(config["data"]["path"]).unlink()
    assert sorted(path.name for path in Path("elsewhere").iterdir()) == [
        "model.json",
        "weights.safetensors",
    ]
    assert (riemcl.load("elsewhere").predict_proba(signals[0]) == expected).all()


@pytest.mark.parametrize("name", ["model.json", "weights.safetensors"])
def test_a_truncated_model_is_refused(config, name):
    path = riemcl.fit(config, out="a").folder / "model" / name
    path.write_bytes(path.read_bytes()[:-20])
    with pytest.raises(riemcl.UserError, match=f"{name} is truncated"):
        riemcl.load("a/model")


def test_a_newer_format_is_refused(config):
    path = riemcl.fit(config, out="a").folder / "model/model.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"format": 99}))
    with pytest.raises(riemcl.UserError, match=r"format 99.*upgrade"):
        riemcl.load("a/model")


def test_input_of_another_shape_is_refused(config, signals):
    model = riemcl.fit(config, out="a").model
    with pytest.raises(riemcl.UserError, match="5 channels"):
        model.predict(signals[0][:, :5])
    with pytest.raises(riemcl.UserError, match=r"X\[None\]"):
        model.predict(signals[0][0])


def test_adapting_undoes_a_new_sessions_mixing_and_leaves_the_original(config_for, signals):
    X, y = signals
    model = riemcl.fit(config_for(X, y, domains=np.arange(48) // 24), ["recenter=true"], "a").model
    day2 = np.array([4, 1, 0.3, 2, 1, 0.3])[:, None] * X
    model.adapt(day2, domain="day2").save("adapted")
    adapted = riemcl.load("adapted")
    assert (adapted.predict(day2) == y).mean() > 0.9 > (adapted.predict(day2, domain=0) == y).mean()
    with pytest.raises(riemcl.UserError, match="does not know the domain 'day2'"):
        model.predict(day2, domain="day2")
    with pytest.raises(riemcl.UserError, match="needs to be told"):
        model.predict(day2)


@pytest.mark.parametrize("head", ["logeig", "{name: spd_mlr, metric: lcm}"])
def test_labels_refit_the_head(config, signals, head):
    X, y = signals
    model = riemcl.fit(config, [f"train.head={head}"], "a").model
    assert (model.adapt(X, (y + 1) % 3).predict(X) == (y + 1) % 3).mean() > 0.9
    assert (
        model.adapt(X[y == 0][:2], [0, 0]).predict(X) == y
    ).mean() > 0.8  # the other classes are not forgotten
    assert (model.predict(X) == y).mean() > 0.9


@pytest.mark.slow
def test_a_pretrained_encoder_is_reused_as_it_is(config, config_for, signals):
    X, y = signals
    pretrained = riemcl.fit(config_for(X, np.full(48, -1), name="bare"), out="a").model
    with pytest.raises(riemcl.UserError, match="no head"):
        pretrained.predict(X)
    reused = riemcl.fit({"data": config["data"], "encoder": {"from": "a/model"}}, out="b").model
    shutil.rmtree("a")
    assert riemcl.load("b").embed(X) == pytest.approx(pretrained.embed(X))
    assert (reused.predict(X) == y).mean() > 0.9
    assert (pretrained.adapt(X, y).predict(X) == y).mean() > 0.9


def test_doubtful_input_is_warned_about(config, signals):
    X, _ = signals
    model = riemcl.fit(config, out="a").model
    with pytest.warns(riemcl.DataWarning, match="far shorter than the 40"):
        model.predict(X[:1, :, :10])


@pytest.mark.slow
def test_a_model_reads_a_path(config, signals):
    model = riemcl.fit(config, out="a").model
    assert (model.predict_proba(config["data"]["path"]) == model.predict_proba(signals[0])).all()


def test_labels_given_beside_a_path_are_used(config, signals):
    X, y = signals
    model = riemcl.fit(config, out="a").model.adapt(config["data"]["path"], (y + 1) % 3)
    assert (model.predict(X) == (y + 1) % 3).mean() > 0.9
