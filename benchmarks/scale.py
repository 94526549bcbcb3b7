"""Epoch time and memory of pretraining on mapped arrays of YTC's size, and of ten times as many sets."""

import argparse
import subprocess
import sys
import tempfile
import time
from itertools import pairwise
from pathlib import Path

import numpy as np
from harness import OwnMemory, peak_mebibytes

import riemcl
from riemcl.job import Progress

SETS = 1910


def _write(folder: Path, times: int) -> None:
    rng = np.random.default_rng(0)
    lengths = np.tile(rng.integers(8, 401, SETS), times)
    np.save(folder / "lengths.npy", lengths)
    X = np.lib.format.open_memmap(folder / "X.npy", "w+", np.uint8, (int(lengths.sum()), 20, 20))
    for start in range(0, len(X), 100_000):
        X[start : start + 100_000] = rng.integers(
            0, 256, X[start : start + 100_000].shape, np.uint8
        )
    X.flush()


def _measure(folder: Path) -> None:
    marks, own = [], OwnMemory()

    class Marks(Progress):
        def epochs(self, stage: str, done: int, total: int, loss: float | None) -> None:
            marks.append(time.perf_counter())

    data = f"data={{name: arrays, path: {folder}, layout: frames}}"
    riemcl.fit(
        "symcl_ytc", [data, "pretrain.epochs=1", "train=null"], folder / "run", progress=Marks()
    )
    ((began, ended),) = pairwise(marks)
    frames = (folder / "X.npy").stat().st_size / 2**20
    sets = len(np.load(folder / "lengths.npy"))
    print(
        f"| {sets} | {frames:.0f} | {ended - began:.1f} | {peak_mebibytes():.0f} | {own.peak_mebibytes:.0f} |",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "times", nargs="*", type=int, default=[1, 10], help="multiples of YTC's 1,910 sets"
    )
    parser.add_argument("--measure", type=Path, help="run on this folder, in this process")
    options = parser.parse_args()
    if options.measure:
        return _measure(options.measure)
    print(
        "| sets | frames, MiB | epoch, s | peak MiB | without the mapped frames |\n|---|---|---|---|---|",
        flush=True,
    )
    for times in options.times:
        with tempfile.TemporaryDirectory() as folder:
            _write(Path(folder), times)
            subprocess.run([sys.executable, __file__, "--measure", folder], check=True)


if __name__ == "__main__":
    main()
