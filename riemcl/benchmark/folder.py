"""A benchmark's folder. A fold is stored under a digest of its config and data, so none is ever stale."""

import hashlib
import json
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path

from filelock import FileLock, Timeout

from riemcl.errors import UserError
from riemcl.evaluation.results import FoldResult
from riemcl.experiment.plan.experiment import Experiment
from riemcl.report.benchmark.table import SUMMARY, Table
from riemcl.storage import FORMAT, csv_text, read_json, write_atomically, write_json

logger = logging.getLogger("riemcl")

_LOCK = ".lock"


class StoredFolds:
    """The finished folds of one config on one dataset, wherever its files lie today."""

    def __init__(self, folder: Path, experiment: Experiment) -> None:
        config = experiment.config.plain()
        config["data"].pop("path", None)
        samples = experiment.samples
        identity = json.dumps([config, samples.fingerprint, samples.sfreq])
        self._folder = folder / "folds" / hashlib.sha256(identity.encode()).hexdigest()[:16]

    def read(self, number: int) -> FoldResult | None:
        path = self._folder / f"{number}.json"
        return FoldResult(**read_json(path)["fold"]) if path.exists() else None

    def write(self, result: FoldResult) -> None:
        content = {"format": FORMAT, "fold": asdict(result)}
        write_atomically(self._folder / f"{result.number}.json", json.dumps(content))


def write_table(folder: Path, table: Table) -> None:
    write_json(folder / SUMMARY, {"format": FORMAT, **asdict(table)})
    write_atomically(folder / "scores.csv", csv_text(table.csv_rows()))


@contextmanager
def claim(folder: Path) -> Iterator[None]:
    """Locks a folder that is new, empty or a benchmark's."""
    if folder.exists() and not folder.is_dir():
        raise UserError(f"{folder} is a file, not a folder")
    if {path.name for path in folder.glob("*")} - {_LOCK} and not (folder / SUMMARY).exists():
        raise UserError(f"{folder} is not empty, and nothing is overwritten: choose another --out")
    folder.mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder / _LOCK, timeout=0)
    try:
        lock.acquire()
    except Timeout:
        raise UserError(f"{folder} is in use by another benchmark") from None
    try:
        yield
    except KeyboardInterrupt:
        logger.info("Stopped. To continue, run the same command again")
        raise
    finally:
        lock.release()
