"""SymCL beside its rivals

Sets of 30 noisy 8×8 textures, whose grain runs in one of four directions. One override of the paper's
config scores the rivals on the model's own split. SymCL trails here: it keeps 16 of the 64
dimensions, and chooses them without labels.
"""

import tempfile
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

import riemcl

RIVALS = ["spdml_stein", "grnet", "spdnet", "mrmml", "symnet", "gdlnet", "tangent", "chance"]
rng, labels = np.random.default_rng(0), np.arange(40) % 4
noise = rng.standard_normal((40, 30, 8, 8))
grains = np.array([(0, 1), (1, 0), (1, 1), (1, -1)])[labels]
sets = [x + 0.4 * np.roll(x, grain, (1, 2)) for x, grain in zip(noise, grains, strict=True)]

with tempfile.TemporaryDirectory() as folder:
    path = Path(folder, "textures.npz")
    np.savez(path, X=sets, y=labels)
    small = [
        "data={name: arrays}",
        f"data.path={path}",
        "protocol={name: per_class, train: 5, test: 5, repeats: 1}",
        "encoder.dims=[64, 32, 16]",
    ]
    result = riemcl.run("symcl_virus", [*small, f"baselines={RIVALS}"], Path(folder, "run"))

scores = [result.scores[name]["accuracy"] for name in ("model", *RIVALS)]
figure, axes = plt.subplots(figsize=(7, 3.5), layout="constrained")
bars = axes.barh(["SymCL", *RIVALS], [score["mean"] for score in scores], color="0.6")
bars[0].set_color("C1")
axes.bar_label(bars, fmt="{:.0%}", padding=3)
axes.set(xlabel="accuracy on 20 test sets", xlim=(0, 1.1))
axes.invert_yaxis()
figure.savefig("rivals.png", dpi=100)
