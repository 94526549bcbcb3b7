import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from baseline_parts import answers
from sklearn.metrics import roc_auc_score

import riemcl
from riemcl_builtin.baselines import _peers

IS_TRAIN = np.arange(48) < 30


def evoked(classes=2):
    """48 trials (T, C) whose class shows only in the sign and place of a bump."""
    rng = np.random.default_rng(0)
    y = np.arange(48) % classes
    bump = np.exp(-(((np.arange(30) - 10) / 3.0) ** 2))[:, None] * [1, -1, 0.5]
    return rng.standard_normal((48, 30, 3)) + 1.5 * (y - 0.5)[:, None, None] * bump, y


@pytest.mark.parametrize("name", ["minirocket", "xdawn", "csp"])
def test_a_missing_package_is_refused_with_a_hint(name, monkeypatch):
    monkeypatch.setattr(_peers, "find_spec", lambda package: None)
    with pytest.raises(riemcl.UserError, match=r"pip install .*peers"):
        riemcl.create("baseline", name)


def test_xdawn_finds_an_evoked_response_in_volts_beside_a_flat_channel():
    X, y = evoked()
    X = 1e-6 * np.concatenate([X, np.zeros((48, 30, 1))], 2)
    p = answers(riemcl.create("baseline", "xdawn"), X, y, IS_TRAIN)
    assert roc_auc_score(y[~IS_TRAIN], p[:, 1]) > 0.95


def test_csp_separates_three_classes_and_skips_one_without_labels(signals):
    X, y = signals
    p = answers(riemcl.create("baseline", "csp"), X.mT, y + 1, IS_TRAIN)
    assert (p[:, 0] == 0).all()
    assert (p.argmax(1) == y[~IS_TRAIN] + 1).mean() > 0.9


@pytest.mark.parametrize("name", ["xdawn", "csp"])
@pytest.mark.parametrize("labelled", [1, 3])
def test_one_label_a_class_or_one_class_is_enough(name, labelled, signals):
    X, y = signals
    hidden = np.where(np.arange(48) < labelled, y, -1)
    p = answers(riemcl.create("baseline", name), X.mT, hidden, IS_TRAIN, classes=3)
    np.testing.assert_allclose(p[:, :labelled].sum(1), 1)


def check_minirocket():
    from aeon.classification.convolution_based import MiniRocketClassifier

    X, y = evoked(3)
    X, y, is_train = X[:15, 5:15, :2], y[:15], np.arange(15) < 9
    ours = answers(riemcl.create("baseline", "minirocket", kernels=84), X, y, is_train)
    theirs = MiniRocketClassifier(n_kernels=84, random_state=0).fit(X.mT[is_train], y[is_train])
    assert (ours.argmax(1) == theirs.predict(X.mT[~is_train])).all()
    assert len(np.unique(ours[:, 0])) == len(ours)

    short = [x[: 1 + i % 5] + 9 * label for i, (x, label) in enumerate(zip(X, y, strict=True))]
    p = answers(riemcl.create("baseline", "minirocket", kernels=84), short, y, is_train)
    assert (p.argmax(1) == y[~is_train]).mean() > 0.8


@pytest.mark.slow
def test_minirocket_equals_aeons_classifier_and_takes_short_ragged_signals():
    # In a process of its own, so that numba can be told not to spend a minute compiling.
    code = (
        f"import sys; sys.path.insert(0, {str(Path(__file__).parent)!r});"
        f"import {Path(__file__).stem} as tests; tests.check_minirocket()"
    )
    subprocess.run(
        [sys.executable, "-c", code], env=os.environ | {"NUMBA_DISABLE_JIT": "1"}, check=True
    )
