"""How much Ray adds to the trials' own time: python benchmarks/sweep_overhead.py [KEY=VALUE ...]

The trials' own time is the CPU time of every fit, shared evenly among the trials that run at once. The rest of
the wall clock counts against Ray: its start and stop, the workers' imports, scheduling and idle cores, and also
the driver's reading, checking and reporting. Run it on an otherwise idle machine.
"""

import json
import logging
import sys
import tempfile
import time

from riemcl.sweep import run_sweep

OVERRIDES = ["device=cpu", "protocol={name: kfold, folds: 4}", "pretrain.epochs=200"]


class SlotCount(logging.Handler):
    slots = 0

    def emit(self, record: logging.LogRecord) -> None:
        if str(record.msg).startswith("Running %d trial"):
            (self.slots,) = record.args


def main() -> None:
    logger, count = logging.getLogger("riemcl"), SlotCount()
    logger.addHandler(count)
    logger.setLevel(logging.INFO)
    with tempfile.TemporaryDirectory() as folder:
        began = time.perf_counter()
        result = run_sweep("sweep_metrics", [*OVERRIDES, *sys.argv[1:]], folder)
        wall = time.perf_counter() - began
        fits = [
            json.loads(line) for line in (result.folder / "fits.jsonl").read_text().splitlines()
        ]
    own, busy = (sum(fit[key] for fit in fits) / count.slots for key in ("cpu_seconds", "seconds"))
    print(
        f"{len(fits)} fits and {sum(fit['pretrained'] for fit in fits)} pretrainings, {count.slots} at a time"
    )
    print(f"whole sweep            {wall:6.1f} s")
    print(f"inside fits            {busy:6.1f} s   the rest adds {wall / busy - 1:.1%}")
    print(f"trials' own CPU time   {own:6.1f} s   the rest adds {wall / own - 1:.1%}")


if __name__ == "__main__":
    main()
