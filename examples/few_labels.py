"""What unlabelled samples add, and what more labels would.

Handwritten digits, read as signals, with eight labels a class. `label_curve` also tries fewer, and
the baseline `labelled_only` is the same model with the unlabelled samples deleted.
"""

import tempfile
from pathlib import Path

import matplotlib.pyplot as plt

import riemcl

config = {
    "data": {"name": "digits", "as_signals": True},
    "protocol": {"name": "holdout", "test": 0.6, "repeats": 1},
    "branches": "light",
    "train": {"labels_per_class": 8},
    "label_curve": True,
    "explain": False,
}
with tempfile.TemporaryDirectory() as folder:
    result = riemcl.run(config, out=Path(folder, "run"))

curve = result["folds"][0]["label_curve"]
labels = [point["labels"] for point in curve]
figure, axes = plt.subplots(figsize=(5.5, 3.4), layout="constrained")
axes.plot(labels, [point["balanced_accuracy"] for point in curve], "o-", label="model")
for method, marker in (("labelled_only", "s"), ("tangent", "^")):
    score = result.scores[method]["balanced_accuracy"]["mean"]
    axes.plot(labels[-1], score, marker, label=method)
axes.set(xlabel="labelled samples", ylabel="balanced accuracy", xticks=labels)
axes.legend()
figure.savefig("few_labels.png", dpi=100)
