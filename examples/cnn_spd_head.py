"""A CNN under an SPD head

A convolution turns each of scikit-learn's digits into 16 feature maps. Their covariance goes through
SPDNet's layers to a Riemannian classifier, and torch's own Adam trains all of it in float32.
"""

import matplotlib.pyplot as plt
import torch
from sklearn.datasets import load_digits
from sklearn.decomposition import PCA

from riemcl import nn

torch.manual_seed(0)
digits = load_digits()
images = torch.tensor(digits.images, dtype=torch.float32)[:, None] / 16
labels = torch.tensor(digits.target)
train, test = torch.randperm(len(labels)).split([1200, 597])

net = torch.nn.Sequential(
    torch.nn.Conv2d(1, 16, 5, padding=2),
    torch.nn.ReLU(),
    torch.nn.Flatten(2),  # (B, 16 channels, 64 pixels)
    nn.Covariance(),
    nn.BiMap(16, 10),
    nn.BatchNorm(10),
    nn.ReEig(),
    nn.SPDMLR(10, classes=10),
)
optimizer = torch.optim.Adam(net.parameters(), lr=0.02)
losses = []
for batch in train.repeat(3).split(50):
    loss = torch.nn.functional.cross_entropy(net(images[batch]), labels[batch])
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    losses.append(loss.item())

with torch.no_grad():
    matrices = net.eval()[:-1](images[test])
    accuracy = (net[-1](matrices).argmax(1) == labels[test]).float().mean()
    points = PCA(2).fit_transform(nn.LogEig(vectorize=True)(matrices))
print(f"test accuracy {accuracy:.1%}")

figure, (left, right) = plt.subplots(1, 2, figsize=(8, 3.2), layout="constrained")
left.plot(losses)
left.set(xlabel="step", ylabel="cross-entropy", title=f"Test accuracy {accuracy:.1%}")
dots = right.scatter(*points.T, c=labels[test], cmap="tab10", s=6, vmin=-0.5, vmax=9.5)
right.set(xticks=[], yticks=[], title="Test matrices' logarithms, by PCA")
figure.colorbar(dots, ticks=range(10), label="digit")
figure.savefig("cnn_spd_head.png", dpi=78)
