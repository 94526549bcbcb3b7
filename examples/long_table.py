"""From a wearable's CSV export to a timeline

Three people rest, walk and run with a sensor. The model learns from their long table, and then
labels a fourth person's recording, in which the sensor also rattles for a while.
"""

import tempfile
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import riemcl

RATE = 25
STEPS_A_SECOND = {"rest": 0.2, "walk": 1.8, "run": 3.0}
random = np.random.default_rng(0)


def recording(activities):
    """Ten seconds of each activity, a row for each time point."""
    pace = np.repeat([STEPS_A_SECOND[name] for name in activities], 10 * RATE)
    phase = 2 * np.pi * np.cumsum(pace * random.uniform(0.95, 1.05)) / RATE
    signal = pace[:, None] * np.c_[np.sin(phase), np.cos(phase), np.sin(2 * phase)]
    table = pd.DataFrame(signal + random.normal(0, 0.2, signal.shape), columns=["x", "y", "z"])
    return table.assign(time=table.index / RATE, activity=np.repeat(activities, 10 * RATE))


people = [recording(list(STEPS_A_SECOND)).assign(subject=name) for name in "ABC"]
new = recording(["rest", "walk", "run", "walk", "rest", "rest"]).drop(columns="activity")
new.loc[new.time.between(44, 52, "left"), ["x", "y", "z"]] = random.normal(0, 2, (8 * RATE, 3))

with tempfile.TemporaryDirectory() as name:
    folder = Path(name)
    pd.concat(people).to_csv(folder / "train.csv", index=False)
    new.to_csv(folder / "new.csv", index=False)
    # The reader finds the time, the label and the subject by their names, and cuts windows of 2 s.
    settings = [f"data.path={folder / 'train.csv'}"]
    model = riemcl.fit("auto", settings, folder / "fit").model
    predicted, distance = model.predict(folder / "new.csv"), model.distance(folder / "new.csv")

# `riemcl predict fit new.csv --timeline new.png` writes these rows, and a picture like this one.
middle = 2 * np.arange(len(predicted)) + 1
figure, panels = plt.subplots(3, sharex=True, figsize=(7, 4), layout="constrained")
panels[0].plot(new.time, new.x, linewidth=0.5)
panels[0].set_ylabel("x")
panels[1].plot(middle, predicted, "s")
panels[1].margins(y=0.25)
panels[2].plot(middle, distance, drawstyle="steps-mid", color="C1")
panels[2].set(xlabel="seconds", ylabel="distance", ylim=(0, None))
figure.savefig("long_table.png", dpi=80)
