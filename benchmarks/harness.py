"""Times two sides in turn, and measures memory and the share of BLAS and LAPACK."""

import statistics
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import torch

# A side runs `rounds` rounds. After each it calls `lap(steps)`, whose own time is not counted.
Lap = Callable[[int], None]
Side = Callable[[int, Lap], None]
_LINEAR_ALGEBRA = (
    "mm",
    "eigh",
    "linalg_qr",
    "geqrf",
    "cholesky",
    "triangular",
    "linalg_svd",
    "linalg_inv",
    "lu_",
)


@dataclass(frozen=True)
class Row:
    """`ours` and `peer` build their side when called. `outputs` gives one result from each."""

    title: str
    ours: Callable[[], Side]
    peer: Callable[[], Callable[[], object]]
    outputs: Callable[[], tuple[torch.Tensor, torch.Tensor]]
    rounds: int = 7
    peer_steps: int = 1


def repeated(step: Callable[[], object], steps: int) -> Side:
    def side(rounds: int, lap: Lap) -> None:
        for _ in range(rounds):
            for _ in range(steps):
                step()
            lap(steps)

    return side


def disagreement(row: Row) -> float:
    ours, theirs = (output.detach() for output in row.outputs())
    return float((ours - theirs).abs().max() / theirs.abs().max())


def time_in_turn(row: Row) -> tuple[list[float], list[float]]:
    """Seconds a step for each side in each round. A first round warms up and is dropped."""
    side, peer = row.ours(), row.peer()
    ours: list[float] = []
    theirs: list[float] = []
    began = time.perf_counter()

    def lap(steps: int) -> None:
        nonlocal began
        ended = time.perf_counter()
        ours.append((ended - began) / steps)
        for _ in range(row.peer_steps):
            peer()
        began = time.perf_counter()
        theirs.append((began - ended) / row.peer_steps)

    side(row.rounds + 1, lap)
    return ours[1:], theirs[1:]


def _seconds_in_blas(profiler: torch.profiler.profile) -> float:
    events = profiler.key_averages()
    return (
        sum(e.self_cpu_time_total for e in events if any(name in e.key for name in _LINEAR_ALGEBRA))
        / 1e6
    )


def blas_share(work: Callable[[], object]) -> float:
    """The share of the work's time in torch's BLAS and LAPACK, on one thread. The whole is timed unprofiled."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    began = time.perf_counter()
    work()
    whole = time.perf_counter() - began
    with torch.profiler.profile() as profiler:
        work()
    torch.set_num_threads(threads)
    return _seconds_in_blas(profiler) / whole


def profile(row: Row) -> tuple[float, str]:
    """The share of one round spent in BLAS and LAPACK, on one thread so that the profiler sees it all."""
    threads, side, profiler = torch.get_num_threads(), row.ours(), torch.profiler.profile()
    marks: list[float] = []

    def lap(_: int) -> None:
        if len(marks) == 1:
            profiler.start()
        marks.append(time.perf_counter())
        if len(marks) == 3:
            profiler.stop()

    torch.set_num_threads(1)
    side(3, lap)
    torch.set_num_threads(threads)
    events = profiler.key_averages()
    return _seconds_in_blas(profiler) / (marks[2] - marks[1]), events.table(
        sort_by="self_cpu_time_total", row_limit=15
    )


def _status_mebibytes(key: str) -> float:
    lines = Path("/proc/self/status").read_text().splitlines()
    (line,) = (line for line in lines if line.startswith(key))
    return int(line.split()[1]) / 1024


def peak_mebibytes() -> float:
    """The most memory that this process has held, on Linux."""
    return _status_mebibytes("VmHWM")


class OwnMemory:
    """Watches the resident memory without the mapped files, which the system can take back."""

    def __init__(self) -> None:
        self.peak_mebibytes = 0.0
        threading.Thread(target=self._watch, daemon=True).start()

    def _watch(self) -> None:
        while True:
            self.peak_mebibytes = max(self.peak_mebibytes, _status_mebibytes("RssAnon"))
            time.sleep(0.05)


def median_and_range(values: list[float], unit: float = 1.0) -> str:
    low, middle, high = (
        unit * value for value in (min(values), statistics.median(values), max(values))
    )
    digits = 0 if middle >= 100 else 1 if middle >= 3 else 2
    return f"{middle:.{digits}f}" + (
        f" ({low:.{digits}f}–{high:.{digits}f})" if len(values) > 1 else ""
    )
