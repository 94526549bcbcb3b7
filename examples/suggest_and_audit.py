"""What to label, and which labels to check.

Of 400 digits without a label, `suggest` picks 20 typical ones. Then all get their labels, 16 of them
wrong, and `audit` lists the doubtful ones first.
"""

import tempfile
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import load_digits

import riemcl

digits = load_digits()
images, truth = digits.images[:400], digits.target[:400]
given = truth.copy()
given[::25] = (truth[::25] + np.random.default_rng(0).integers(1, 10, 16)) % 10

with tempfile.TemporaryDirectory() as folder:
    path = Path(folder, "digits.npz")
    config = {"data": {"path": str(path), "layout": "time_channels"}}  # a row is a time point
    np.savez(path, X=images)
    picks = riemcl.suggest(config, count=20)["sample"].astype(int)
    np.savez(path, X=images, y=given)
    found = riemcl.audit(config)

doubted = found["sample"][:20].astype(int)
top, bottom = (figure := plt.figure(figsize=(10, 2.4), layout="constrained")).subfigures(2)
top.suptitle(f"Suggested: {len(set(truth[picks]))} of the 10 classes")
for axes, sample in zip(top.subplots(1, 20), picks, strict=True):
    axes.imshow(images[sample], cmap="gray_r")
    axes.axis("off")
bottom.suptitle("Most doubtful, as label→suggested. Red labels were made wrong")
for axes, sample, other in zip(bottom.subplots(1, 20), doubted, found["suggested"], strict=False):
    colour = "black" if given[sample] == truth[sample] else "C3"
    axes.imshow(images[sample], cmap="gray_r")
    axes.set_title(f"{given[sample]}→{other}", fontsize=10, color=colour)
    axes.axis("off")
figure.savefig("suggest_and_audit.png", dpi=100)
