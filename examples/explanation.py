"""Why a model decided.

Half of the trials have a 10 Hz burst in C3 and C4, from 0.8 to 1.2 s. Told nothing of that, the
explanation ranks those channels, that band and that stretch first.
"""

import matplotlib.pyplot as plt
import numpy as np

import riemcl

rng, time = np.random.default_rng(0), np.arange(200) / 100
names, labels = ["Fz", "C3", "Cz", "C4", "Pz"], np.arange(120) % 2
signals = rng.standard_normal((120, 5, 200))
bursts = np.sin(2 * np.pi * (10 * time + rng.random((120, 2, 1)))) * ((time >= 0.8) & (time < 1.2))
signals[:, [1, 3]] += 1.5 * labels[:, None, None] * bursts

estimator = riemcl.SPDClassifier(sfreq=100).fit(signals[:80], labels[:80])
found = estimator.model_.explain(signals[80:], labels[80:])

# Epochs and files bring their channels' names. An array's channels are numbered.
named = {f"channel {number}": name for number, name in enumerate(names)}
figure, charts = plt.subplots(1, 3, sharex=True, figsize=(8, 2.8), layout="constrained")
for chart, (aspect, parts) in zip(charts, found.items(), strict=True):
    chart.barh(
        [named.get(part["name"], part["name"]) for part in parts],
        [part["mean"] for part in parts],
        xerr=[part["error"] for part in parts],
    )
    chart.set(title=aspect, xlabel="evidence, log-odds")
    chart.invert_yaxis()
figure.savefig("explanation.png", dpi=100)
