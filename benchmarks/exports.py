"""Prints how far `auto`'s exported probabilities lie from the model's, on each suite set of equal lengths."""

import argparse
import tempfile
import warnings
from pathlib import Path

import numpy as np
import onnxruntime

import riemcl


def _model(folder: Path, X: np.ndarray, y: np.ndarray, layout: str) -> riemcl.Model:
    if not folder.exists():
        riemcl.SPDClassifier(layout=layout).fit(X, y).model_.save(folder)
    return riemcl.load(folder, "cpu")


def _row(path: Path, models: Path, most: int) -> str | None:
    arrays = np.load(path)
    if "lengths" in arrays or "is_train" not in arrays:
        return None
    X, y, is_train = arrays["X"].astype(np.float32), arrays["y"], arrays["is_train"]
    train = np.random.default_rng(0).permutation(np.flatnonzero(is_train))[:most]
    model = _model(
        models / path.stem, X[train], y[train], str(arrays.get("layout", "channels_time"))
    )
    with tempfile.TemporaryDirectory() as folder:
        exported = model.export(Path(folder, "model.onnx"))
        session = onnxruntime.InferenceSession(exported.path)
    test = X[~is_train]
    found = np.concatenate(
        [session.run(None, {"X": part})[0] for part in np.array_split(test, len(test) // 16 + 1)]
    )
    cells = [
        path.stem,
        " × ".join(map(str, test.shape)),
        f"{np.abs(found - model.predict_proba(test)).max():.0e}",
        f"{exported.difference:.0e}",
        f"{exported.size / 1e6:.1f}",
    ]
    return f"| {' | '.join(cells)} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="holds suite/")
    parser.add_argument("sets", nargs="*", help="the default is all")
    parser.add_argument("--models", type=Path, help="keeps the fitted models for the next run")
    parser.add_argument("--most", type=int, default=400, help="training samples of a set")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    print("| set | test samples | largest difference | on the export's own trials | MB |")
    print("|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        for path in sorted((options.data / "suite").glob("*.npz")):
            is_wanted = not options.sets or path.stem in options.sets
            if is_wanted and (row := _row(path, options.models or Path(scratch), options.most)):
                print(row, flush=True)


if __name__ == "__main__":
    main()
