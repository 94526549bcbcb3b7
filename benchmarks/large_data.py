"""Time and memory of fitting `auto` on many signals, and on long ones in a mapped folder of 8 GB."""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from harness import OwnMemory

import riemcl

SHAPES = {"many": (50_000, 8, 128), "long": (3_200, 32, 20_000)}
_CLASSES, _WRITTEN_AT_ONCE = 4, 50


def _write(folder: Path, shape: tuple[int, int, int]) -> None:
    rng, y = np.random.default_rng(0), np.arange(shape[0]) % _CLASSES
    gains = rng.uniform(1, 1.3, (_CLASSES, shape[1], 1))
    np.save(folder / "y.npy", y)
    X = np.lib.format.open_memmap(folder / "X.npy", "w+", np.float32, shape)
    for start in range(0, len(X), _WRITTEN_AT_ONCE):
        rows = slice(start, start + _WRITTEN_AT_ONCE)
        X[rows] = rng.standard_normal(X[rows].shape, np.float32) * gains[y[rows]]
    X.flush()


def _measure(folder: Path) -> None:
    own, began = OwnMemory(), time.perf_counter()
    riemcl.fit("auto", [f"data.path={folder}", "data.layout=channels_time"], folder / "run")
    seconds = time.perf_counter() - began
    X = np.load(folder / "X.npy", mmap_mode="r")
    shape = " × ".join(f"{size:,}" for size in X.shape)
    print(f"| {shape} | {X.nbytes / 2**20:.0f} | {seconds:.0f} | {own.peak_mebibytes:.0f} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", help=", ".join(SHAPES))
    parser.add_argument("--measure", type=Path, help="run on this folder, in this process")
    options = parser.parse_args()
    if options.measure:
        return _measure(options.measure)
    print("| samples × channels × time | data, MiB | fit, s | peak MiB, without mapped files |")
    print("|---|---|---|---|", flush=True)
    for row in options.rows or SHAPES:
        with tempfile.TemporaryDirectory() as folder:
            _write(Path(folder), SHAPES[row])
            subprocess.run([sys.executable, __file__, "--measure", folder], check=True)


if __name__ == "__main__":
    main()
