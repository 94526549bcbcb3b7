"""What was stored in format 2 opens, answers and adapts alike. Never regenerate `format_2/`."""

import json
import pickle
from pathlib import Path

import numpy as np
import pytest
from stored_inputs import AUTO_RUN, LABELS, NUMBERS, inputs, restored, sessions

import riemcl

STORED = Path(__file__).parent / "format_2"
ANSWERS = json.loads((STORED / "answers.json").read_text())


def answers(model, X, **domain):
    return (model.predict_proba if len(model.classes) else model.predict)(X, **domain)


def assert_close(found, expected, tolerance=1e-3):
    np.testing.assert_allclose(found, expected, atol=tolerance)  # signals are float32


def stored_and_saved_anew(name):
    model = riemcl.load(STORED / "models" / name)
    model.save("again")
    return model, riemcl.load("again")


@pytest.mark.parametrize("name", ["signals", "matrices", "frames", "regression"])
def test_a_model_answers_and_adapts_alike(name):
    expected = ANSWERS[name]
    X, y = inputs()[expected["input"]], NUMBERS if name == "regression" else LABELS
    for model in stored_and_saved_anew(name):
        assert_close(answers(model, X[:4], domain=0), expected["answers"])
        assert_close(model.distance(X[:4], 0), expected["distances"])
    assert_close(answers(model.adapt(X[18:], y[18:]), X[:4]), expected["adapted"], 1e-2)


def test_a_recentred_model_still_recentres():
    expected, (X, y, _) = ANSWERS["recentred"], sessions()
    for model in stored_and_saved_anew("recentred"):
        assert_close(model.predict_proba(X[:4], domain=0), expected["known"])
        with pytest.warns(riemcl.DataWarning, match="does not know the domain 'other'"):
            assert_close(model.predict_proba(X[72:76], domain="other"), expected["unknown"])
        assert_close(model.adapt(X[72:]).predict_proba(X[72:76]), expected["adapted"])
    assert_close(model.adapt(X[72:], y[72:]).predict_proba(X[72:76]), expected["labelled"], 1e-2)


@pytest.mark.parametrize("name", ["classifier", "regressor"])
def test_a_pickled_estimator_answers_alike_and_again_once_pickled_anew(name):
    X = inputs()["signals"][:4]
    estimator = pickle.loads((STORED / f"estimators/{name}.pickle").read_bytes())
    for one in (estimator, pickle.loads(pickle.dumps(estimator))):
        found = one.predict_proba(X) if name == "classifier" else one.predict(X)
        assert_close(found, ANSWERS[f"estimator {name}"])


@pytest.mark.slow
def test_a_finished_run_is_reported_and_resumes(cli):
    folder = restored(STORED / "finished_run")
    assert cli("report", folder)[0] == 0
    assert "tangent" in Path(folder, "report.html").read_text()
    result = riemcl.run(AUTO_RUN, out=folder, resume=True)
    accuracy = {method: scores["accuracy"]["folds"] for method, scores in result.scores.items()}
    assert accuracy == ANSWERS["run"]["accuracy"]
    found = riemcl.load(result.folder / "folds/1/model").predict_proba(inputs()["signals"][:4], 0)
    assert_close(found, ANSWERS["run"]["probabilities"])
