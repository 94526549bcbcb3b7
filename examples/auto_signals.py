"""What `auto` sees in a signal.

Three classes of noise: one drifts up, one drifts down, and one hums. No single covariance tells all
three apart, and `auto` finds the branches that do.
"""

import tempfile
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

import riemcl

rng, time = np.random.default_rng(0), np.linspace(-1, 1, 64)
labels = np.arange(150) % 3
signals = rng.standard_normal((150, 3, 64))
signals[labels == 0, 0] += 0.6 * time
signals[labels == 1, 0] -= 0.6 * time
signals[labels == 2, 1] += 0.7 * np.sin(30 * time + rng.uniform(0, 2 * np.pi, (50, 1)))

with tempfile.TemporaryDirectory() as folder:
    path = Path(folder, "signals.npz")
    np.savez(path, X=signals, y=labels, is_train=np.arange(150) < 90)
    config = {"data": {"path": str(path)}, "baselines": ["tangent"]}
    result = riemcl.run(config, out=Path(folder, "run"))

branches = result["folds"][0]["branches"]
figure, (alone, weight) = plt.subplots(1, 2, sharey=True, figsize=(7, 6), layout="constrained")
alone.barh(list(branches), [branch["score"] for branch in branches.values()])
alone.axvline(1 / 3, color="grey", linestyle=":")
alone.set(xlabel="held-out accuracy alone", xlim=(0, 1))
alone.invert_yaxis()
weight.barh(list(branches), [branch["weight"] for branch in branches.values()], color="C1")
weight.set(xlabel="weight in the model")
weight.locator_params(axis="x", nbins=4)
auto, tangent = (result.scores[method]["accuracy"]["mean"] for method in ("model", "tangent"))
figure.suptitle(f"Test accuracy: auto {auto:.0%}, one covariance {tangent:.0%}")
figure.savefig("auto_signals.png", dpi=100)
