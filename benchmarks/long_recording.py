"""Memory and CPU time of `riemcl predict --events`: python benchmarks/long_recording.py CONFIG HOURS...

The recording is a CSV file of 6 channels at 50 Hz, with bouts of three generated activities. Each
length is segmented in a process of its own. Linux only.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import riemcl

RATE, CHANNELS = 50, [f"{sensor}_{axis}" for sensor in ("acc", "gyro") for axis in "xyz"]


def recording(seconds: float, rng: np.random.Generator, begin: float = 0) -> pd.DataFrame:
    rows, bouts = round(seconds * RATE), int(seconds / 10) + 1
    codes = (rng.integers(1, 3, bouts).cumsum() % 3).repeat(rng.integers(10, 40, bouts) * RATE)[
        :rows
    ]
    values = rng.standard_normal((rows, 6)) * (1 + 0.2 * np.eye(6)[codes])
    table = pd.DataFrame(values.round(3), columns=CHANNELS)
    return table.assign(time=(begin + table.index / RATE).round(2), label=codes)


def main(config: str, *hours: str) -> None:
    rng = np.random.default_rng(0)
    with tempfile.TemporaryDirectory() as name:
        folder, day = Path(name), Path(name, "day.csv")
        people = pd.concat([recording(300, rng).assign(subject=subject) for subject in "ABCD"])
        riemcl.fit(config, out=folder / "fit", data=people)
        written = 0
        for length in sorted(map(int, hours)):
            for hour in range(
                written, length
            ):  # an hour at a time, so that this process stays small
                table = recording(3600, rng, 3600 * hour).drop(columns="label")
                table.to_csv(day, mode="a", header=not hour, index=False)
            written, events = length, folder / f"{length}.csv"
            command = [
                sys.executable,
                "-m",
                "riemcl",
                "predict",
                folder / "fit",
                day,
                "--events",
                events,
            ]
            child = subprocess.Popen(command, stdout=subprocess.DEVNULL)
            usage = os.wait4(child.pid, 0)[2]
            print(
                f"{config}, {length} h: {len(pd.read_csv(events))} events, {usage.ru_maxrss / 2**20:.2f} GiB, "
                f"{usage.ru_utime + usage.ru_stime:.0f} s of CPU",
                flush=True,
            )


if __name__ == "__main__":
    main(*sys.argv[1:])
