"""One pair of matrices under seven metrics

Each 2×2 SPD matrix is drawn as an ellipse. Each row shows a metric's mean of the same two and, if it has
geodesics, the way between them. The three affine-invariant ones agree on the mean of a pair.
"""

import matplotlib.pyplot as plt
import torch

import riemcl

NAMES = ["aim", "stein", "jeffrey", "lem", "lcm", "bures_wasserstein", "power_euclidean"]
X = torch.tensor([[4.0, 0.0], [0.0, 0.05]], dtype=torch.float64)
Y = torch.tensor([[0.6, 1.1], [1.1, 2.2]], dtype=torch.float64)
angles = torch.linspace(0, 2 * torch.pi, 100, dtype=torch.float64)
circle = torch.stack([angles.cos(), angles.sin()])
figure, axes = plt.subplots(figsize=(7, 4.6), layout="constrained")


def draw(matrix, column, row, colour):
    across, up = riemcl.spd.powm(matrix, 0.5) @ circle
    axes.fill(across + 4.5 * column, up - 3.2 * row, color=colour)


for row, name in enumerate(NAMES):
    metric = riemcl.create("metric", name)
    draw(X, 0, row, "0.35")
    draw(Y, 6, row, "0.35")
    draw(metric.mean(torch.stack([X, Y])), 3, row, "tab:orange")
    if metric.has("geodesic"):
        for column in (1, 2, 4, 5):
            draw(metric.geodesic(X, Y, column / 6), column, row, "tab:blue")
    print(f"{name:18} distance {metric.dist(X, Y):.3f}")

axes.set_xticks([0, 13.5, 27], ["X", "mean", "Y"])
axes.set_yticks([-3.2 * row for row in range(len(NAMES))], NAMES)
axes.set(aspect="equal", frame_on=False)
axes.tick_params(length=0)
figure.savefig("metrics.png", dpi=90)
