"""Classify a live signal, and follow its drift

By default a stand-in source plays three classes while its channels' gains drift apart. To listen to
Lab Streaming Layer instead, `pip install mne-lsl` and run `live_stream.py MODEL_FOLDER STREAM_NAME`.
The stream must have the model's channels, order, unit and rate.
"""

import sys
import tempfile
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

import riemcl

RATE = 100
rng = np.random.default_rng(0)


def seconds_of(classes):
    """(N, RATE, 4): one second of each class. Class k makes channel k louder."""
    loudness = 1 + 0.5 * np.eye(3, 4)[classes]
    return loudness[:, None] * rng.standard_normal((len(classes), RATE, 4))


def trained_model():
    y = np.arange(90) % 3
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "trials.npz")
        np.savez(path, X=seconds_of(y), y=y)
        data = {"name": "arrays", "path": str(path), "layout": "time_channels", "sfreq": RATE}
        config = {"data": data, "descriptor": "covariance", "encoder": "tangent", "pretrain": None}
        riemcl.fit(config, out=Path(folder, "model"))
        return riemcl.load(Path(folder, "model"))


def play(model):
    truth = np.tile(np.repeat([0, 1, 2], 4), 20)
    signal = np.concatenate(seconds_of(truth))
    signal *= np.geomspace(1, [3, 1 / 3, 0.6, 1.5], len(signal))
    chunks = np.array_split(signal, 500)

    figure, axes = plt.subplots(figsize=(7, 3), layout="constrained")
    for follow in (None, 20):
        stream = model.stream(step=1.0, follow=follow)
        probabilities = np.concatenate([stream.push(chunk) for chunk in chunks])
        is_right = model.classes[probabilities.argmax(1)] == truth
        accuracy = 100 * is_right.reshape(-1, 24).mean(1)
        axes.plot(np.arange(12, len(truth), 24), accuracy, "o-", label=f"follow={follow}")
    axes.set(xlabel="time (s)", ylabel="accuracy (%)", ylim=(0, 105), title="Drifting gains")
    axes.legend(loc="lower left")
    figure.savefig("live_stream.png")


def listen(model, name):
    from mne_lsl.lsl import StreamInlet, resolve_streams

    found = resolve_streams(timeout=5, name=name)
    if not found:
        sys.exit(f"No LSL stream is called {name}.")
    inlet = StreamInlet(found[0])
    inlet.open_stream(timeout=5)
    stream = model.stream(step=0.25)
    while True:
        chunk, _ = inlet.pull_chunk(timeout=0.05)
        probabilities = stream.push(chunk)
        for (_, end), row in zip(stream.spans, probabilities, strict=True):
            label = "no signal" if np.isnan(row).any() else model.classes[row.argmax()]
            print(f"{end:8.2f} s  {label}", flush=True)


if __name__ == "__main__":
    if len(sys.argv) == 3 and Path(sys.argv[1]).is_dir():
        listen(riemcl.load(sys.argv[1]), sys.argv[2])
    elif len(sys.argv) == 1:
        play(trained_model())
    else:
        sys.exit(__doc__)
