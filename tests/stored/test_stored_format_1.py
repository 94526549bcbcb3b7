"""What was stored in format 1 opens, answers alike and resumes. Never regenerate `format_1/`."""

import json
import pickle
from pathlib import Path

import numpy as np
import pytest
from sklearn.datasets import load_digits
from stored_inputs import DOMAINS, LABELS, RUN, SWEEP, inputs, restored

import riemcl
from riemcl.sweep import run_sweep

STORED = Path(__file__).parent / "format_1"
ANSWERS = json.loads((STORED / "answers.json").read_text())


def names_in(folder):
    return sorted(path.stem for path in (STORED / folder).iterdir())


def assert_ends_as(result, expected):
    accuracy = {method: scores["accuracy"]["folds"] for method, scores in result.scores.items()}
    assert expected["accuracy"].items() <= accuracy.items()
    model = riemcl.load(result.folder / "folds/1/model")
    found = model.predict_proba(inputs()["signals"][:4], domain=0)
    np.testing.assert_allclose(found, expected["probabilities"], atol=1e-6)


@pytest.mark.parametrize("name", names_in("models"))
def test_a_model_answers_alike_and_again_once_saved_anew(name):
    expected = ANSWERS[name]
    X = inputs()[expected["input"]][:4]
    tolerance = 1e-4 if name == "delay_embedding" else 1e-8  # that one is float32
    riemcl.load(STORED / "models" / name).save("again")
    for model in (riemcl.load(STORED / "models" / name), riemcl.load("again")):
        np.testing.assert_allclose(model.embed(X, domain=0), expected["features"], atol=tolerance)
        if expected["probabilities"]:
            found = model.predict_proba(X, domain=0)
            np.testing.assert_allclose(found, expected["probabilities"], atol=tolerance)


def test_the_digits_model_answers_alike():
    digits = load_digits()
    X = np.stack([digits.images[digits.target == digit][:8] / 16 for digit in range(10)])
    probabilities = riemcl.load(STORED / "digits").predict_proba(X)
    assert probabilities.argmax(1).tolist() == list(range(10))
    expected = json.loads((STORED / "digits/answers.json").read_text())
    assert probabilities.diagonal() == pytest.approx(expected, abs=1e-8)


@pytest.mark.parametrize("name", names_in("estimators"))
def test_a_pickled_estimator_answers_alike_and_can_be_saved_and_refitted(name):
    expected = ANSWERS[f"estimator {name}"]
    X = inputs()[expected["input"]]
    estimator = pickle.loads((STORED / f"estimators/{name}.pickle").read_bytes())
    found = estimator.predict_proba(X[:4], domains=DOMAINS[:4])
    np.testing.assert_allclose(found, expected["probabilities"], atol=1e-8)
    estimator.model_.save("saved")
    np.testing.assert_allclose(riemcl.load("saved").predict_proba(X[:4], 0), found, atol=1e-8)
    assert estimator.model_.adapt(X, LABELS).predict(X).shape == (36,)
    assert estimator.fit(X, LABELS, domains=DOMAINS).predict(X, domains=DOMAINS).shape == (36,)


@pytest.mark.parametrize("name", ["finished_run", "half_run"])
def test_a_run_resumes_under_its_stored_config(name):
    assert_ends_as(riemcl.run(RUN, out=restored(STORED / name), resume=True), ANSWERS["run"])


@pytest.mark.slow
def test_a_finished_run_is_reported_and_its_config_runs_again(cli):
    assert cli("report", restored(STORED / "finished_run"))[0] == 0
    assert "tangent" in Path("finished_run/report.html").read_text()
    assert_ends_as(riemcl.run("finished_run/config.yaml", out="again"), ANSWERS["run"])


def test_a_sweep_resumes_without_repeating_a_fit(workers):
    result = run_sweep(SWEEP, out=restored(STORED / "half_sweep"), resume=True)
    assert [trial["folds"] for trial in result["sweep"]["trials"]] == ANSWERS["sweep"]["trials"]
    assert_ends_as(result, ANSWERS["sweep"])
    assert len(workers.tasks) == 5  # of 10
