"""Adapts `auto` to new sessions that hold different mixes of classes, for the table of docs/sessions.md.

Each model is kept once it is fitted, so running this again only adapts.
"""

import argparse
import warnings
from collections.abc import Callable
from pathlib import Path

import numpy as np

import riemcl

Arrays = dict[str, np.ndarray]
SESSIONS, WINDOW = 8, 52


def _every_second_subject(X: np.ndarray, y: np.ndarray, subjects: np.ndarray) -> Arrays:
    is_train = np.isin(subjects, np.unique(subjects)[::2])
    return {"X": X.mT, "y": y, "groups": subjects, "domains": subjects, "is_train": is_train}


def _emg_gestures(data: Path) -> Arrays:
    """Windows that lie within one gesture. The first class is the pause between them."""
    held = dict(np.load(data / "field/emg_gestures.npz"))
    y, changes = held["y"], (np.diff(held["y"]) != 0) | (np.diff(held["recording"]) != 0)
    bouts = [
        one for one in np.split(np.arange(len(y)), np.flatnonzero(changes) + 1) if y[one[0]] > 0
    ]
    rows = np.concatenate([one[: len(one) // WINDOW * WINDOW] for one in bouts]).reshape(-1, WINDOW)
    first = rows[:, 0]
    X = held["X"][rows] * held["scale"]
    return _every_second_subject(X, held["classes"][y[first]], held["subject"][first])


def _mental_arithmetic(data: Path) -> Arrays:
    held = np.load(data / "field/mental_arithmetic.npz")
    return _every_second_subject(
        held["X"] * held["scale"], held["classes"][held["y"]], held["groups"]
    )


SETS: dict[str, Callable[[Path], Arrays]] = {
    "myo": lambda data: dict(np.load(data / "suite/myo.npz")),
    "emg_gestures": _emg_gestures,
    "mental_arithmetic": _mental_arithmetic,
}


def _ways(y: np.ndarray, rng: np.random.Generator) -> dict[str, tuple[np.ndarray, np.ndarray]]:
    """The rows that `adapt` gets, and those of them that keep their label."""
    classes, counts = np.unique(y, return_counts=True)
    everything, common = np.arange(len(y)), y == classes[counts.argmax()]
    others = rng.choice(everything[~common], max(round(common.sum() / 9), 1), replace=False)
    named = [rng.choice(everything[y == one], 2, False) for one in rng.choice(classes, 2, False)]
    return {
        "all of it": (everything, everything[:0]),
        "its commonest class": (everything[common], everything[:0]),
        "90% that class": (np.r_[everything[common], others], everything[:0]),
        "all, 2 labels each for 2 classes": (everything, np.concatenate(named)),
    }


def _model(arrays: Arrays, folder: Path) -> riemcl.Model:
    if (folder / "model").exists():
        return riemcl.load(folder)
    train = arrays["is_train"]
    data = {key: arrays[key][train] for key in ("X", "y", "groups", "domains")}
    return riemcl.fit("auto", ["data.layout=channels_time"], out=folder, data=data).model


def accuracies(arrays: Arrays, folder: Path) -> dict[str, list[float]]:
    """In %, on the whole of each of the first test sessions, by the way of adapting."""
    model, rng = _model(arrays, folder), np.random.default_rng(0)
    found: dict[str, list[float]] = {}
    for name in np.unique(arrays["domains"][~arrays["is_train"]])[:SESSIONS]:
        X, y = (arrays[key][arrays["domains"] == name] for key in ("X", "y"))
        models = {"unadapted": model} | {
            way: model.adapt(X[rows], np.where(np.isin(rows, named), y[rows], ""))
            for way, (rows, named) in _ways(y, rng).items()
        }
        for way, one in models.items():
            found.setdefault(way, []).append(100 * np.mean(one.predict(X) == y))
    return found


def table(data: Path, out: Path, names: list[str]) -> str:
    """Markdown: the mean ± standard deviation over the sessions."""
    found = {name: accuracies(SETS[name](data), out / name) for name in names}
    lines = [f"| adapted to | {' | '.join(names)} |", "|---" * (len(names) + 1) + "|"]
    for way in found[names[0]]:
        cells = [
            f"{np.mean(own[way]):.1f} ± {np.std(own[way], ddof=1):.1f}" for own in found.values()
        ]
        lines.append(f"| {way} | {' | '.join(cells)} |")
    return "\n".join(lines) + "\n"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="holds suite/myo.npz, and the other two in field/")
    parser.add_argument("--out", type=Path, default=Path("runs/reproduce/sessions"))
    parser.add_argument("--only", nargs="+", choices=SETS, default=list(SETS))
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    print(table(options.data, options.out, options.only))


if __name__ == "__main__":
    main()
