"""Image sets and video

Short clips of a bar that drifts left, right, up or down. A single frame shows whether the bar is upright
or level, but not which way it goes. `auto` tries each of its branches, and gives the weight to motion.
"""

import tempfile
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

import riemcl

rng = np.random.default_rng(0)
DIRECTIONS = ["right", "up", "left", "down"]


def clip(quarter_turns):
    """(6, 12, 12): six frames of a bar that starts anywhere, and wraps round the edge."""
    place = rng.uniform(0, 12) + np.arange(6)[:, None, None]
    bar = np.exp(3 * np.cos(np.pi / 6 * (np.arange(12) - place)) - 3)
    return np.rot90(bar + 0.15 * rng.standard_normal((6, 12, 12)), quarter_turns, (1, 2))


turns = np.arange(48) % 4
X, y = np.stack([clip(one) for one in turns]), np.array(DIRECTIONS)[turns]
with tempfile.TemporaryDirectory() as folder:
    np.savez(Path(folder, "clips.npz"), X=X[:16], y=y[:16])
    result = riemcl.fit({"data": {"path": f"{folder}/clips.npz"}}, out=Path(folder, "run"))
    accuracy = np.mean(result.model.predict(X[16:]) == y[16:])
branches = result["folds"][0]["branches"]
print(f"accuracy on 32 new clips {accuracy:.0%}")

figure, (left, right) = plt.subplots(1, 2, figsize=(8, 3), layout="constrained")
framed = np.pad(X[:4], ((0, 0), (0, 0), (1, 1), (1, 1)), constant_values=np.nan)
left.imshow(np.block([list(one) for one in framed]), cmap="gray")
left.set(xticks=[], xlabel="time →", title="One clip of each class", frame_on=False)
left.set_yticks(14 * np.arange(4) + 6.5, DIRECTIONS)
rows = np.arange(len(branches))
right.barh(rows - 0.2, [one["score"] for one in branches.values()], 0.4, label="validated alone")
right.barh(rows + 0.2, [one["weight"] for one in branches.values()], 0.4, label="weight")
right.set_yticks(rows, list(branches))
right.set(title=f"Accuracy on new clips {accuracy:.0%}", xlim=(0, 1))
right.invert_yaxis()
figure.legend(loc="outside lower right", ncols=2, fontsize=8)
figure.savefig("image_sets.png", dpi=78)
