"""From a long table to events

Four people wear a sensor through bouts of sitting, standing and walking. In a fifth person's
recording, single windows flicker between sitting and standing, and `segment` finds the bouts.
"""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import riemcl

RATE = 20
SWAY = {"sit": (1.0, 1.3, 1.0), "stand": (1.3, 1.0, 1.0), "walk": (2.0, 2.0, 3.0)}
random = np.random.default_rng(0)


def recording():
    """Twelve bouts of 10 to 20 seconds, with a row for each time point."""
    names = np.array(list(SWAY))[random.integers(1, 3, 12).cumsum() % 3]
    activity = names.repeat(random.integers(10 * RATE, 20 * RATE, 12))
    table = pd.DataFrame(random.normal(0, [SWAY[name] for name in activity]), columns=list("xyz"))
    return table.assign(time=table.index / RATE, activity=activity)


people = pd.concat([recording().assign(subject=name) for name in "ABCD"])
model = riemcl.fit("light", ["data.window=1"], data=people).model

# `riemcl predict MODEL new.csv --events events.csv` does the same for a file.
new = recording()
events = model.segment(new.drop(columns="activity"))
print(events.head())
print((events.end - events.start).groupby(events.label).agg(["count", "sum"]))

windows = model.predict(new.drop(columns="activity"))
lines = {
    "true": (new.time, 1 / RATE, new.activity),
    "windows": (np.arange(len(windows)), 1, windows),
    "events": (events.start, events.end - events.start, events.label),
}
figure, (signal, bars) = plt.subplots(2, sharex=True, figsize=(7, 3), layout="constrained")
signal.plot(new.time, new.x, color="grey", linewidth=0.4)
signal.set_ylabel("x")
for height, (starts, lengths, labels) in enumerate(lines.values()):
    spans = np.column_stack(np.broadcast_arrays(starts, lengths))
    for code, name in enumerate(SWAY):
        style = {"color": f"C{code}", "label": None if height else name}
        bars.broken_barh(spans[labels == name], (height - 0.4, 0.8), **style)
bars.set(yticks=range(3), yticklabels=list(lines), xlabel="seconds", ylim=(2.5, -0.5))
figure.legend(loc="outside upper center", ncols=3, frameon=False)
figure.savefig("events.png", dpi=80)
