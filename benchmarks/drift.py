"""A stream's accuracy while the channels' gains drift: python benchmarks/drift.py FILE.npz RATE FOLLOW

The file holds `X` (N, C, T), `y` and `is_train`. Its first 420 test trials are played in order, with
gains that move from 1 to between 1/3 and 3, evenly on a log scale and shuffled among the channels.
FOLLOW is in windows, and RATE is 0 where there is none. Further arguments override the config `auto`.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np

import riemcl

TRIALS, DRIFTS = 420, 3


def main(file: str, rate: float, follow: float, overrides: list[str]) -> None:
    archive = np.load(file)
    is_train = archive["is_train"]
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "train.npz")
        np.savez(path, X=archive["X"][is_train], y=archive["y"][is_train])
        data = [f"data.path={path}", "data.layout=channels_time", f"data.sfreq={rate or 'null'}"]
        riemcl.fit("auto", data + overrides, out=Path(folder, "model"))
        model = riemcl.load(Path(folder, "model"))
    X, y = (archive[key][~is_train][:TRIALS] for key in "Xy")
    steady = np.concatenate(X.mT)
    half_life = follow * X.shape[2] / (rate or 1)

    def accuracy(signal: np.ndarray, follow: float | None = None) -> float:
        answers = model.stream(follow=follow).push(signal)
        return 100 * float(np.mean(model.classes[answers.argmax(1)] == y))

    rng = np.random.default_rng(0)
    ends = [rng.permutation(np.geomspace(1 / 3, 3, X.shape[1])) for _ in range(DRIFTS)]
    drifting = [steady * np.geomspace(1, end, len(steady)) for end in ends]
    print(f"{Path(file).stem}, {len(y)} windows, no drift: {accuracy(steady):.1f}")
    for name, option in (("drift", None), ("drift, followed", half_life)):
        scores = [accuracy(signal, option) for signal in drifting]
        print(f"{name}: {np.mean(scores):.1f} ± {np.std(scores):.1f}", flush=True)


if __name__ == "__main__":
    main(sys.argv[1], float(sys.argv[2]), float(sys.argv[3]), sys.argv[4:])
