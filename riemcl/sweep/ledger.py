"""What a sweep has finished, kept in its folder so that `--resume` repeats none of it."""

import json
import os
import shutil
from dataclasses import asdict, dataclass
from pathlib import Path

from riemcl.errors import UserError
from riemcl.storage import write_atomically


@dataclass(frozen=True)
class FitId:
    """One fit of a point: on a validation split of a fold or, without a split, on its whole training part."""

    fold: int
    split: int | None
    point: str


@dataclass(frozen=True)
class Entry:
    """Without a score, `reason` says what failed. `pretrained` is false where a pretraining was reused."""

    score: float | None = None
    reason: str = ""
    pretrained: bool = False
    seconds: float = 0.0
    cpu_seconds: float = 0.0
    worker: str = ""


class Ledger:
    """One line of JSON for each finished task, and the pretrainings that later tasks may share."""

    def __init__(self, folder: Path) -> None:
        self._path, self._pretrainings = folder / "fits.jsonl", folder / "pretrainings"
        self.entries: dict[FitId, Entry] = {}

    def load(self) -> None:
        content = self._path.read_bytes() if self._path.exists() else b""
        whole_lines = content[: content.rfind(b"\n") + 1]  # a crash may have cut the last one
        for number, line in enumerate(whole_lines.splitlines(), start=1):
            try:
                fields = json.loads(line)
                task = FitId(fields.pop("fold"), fields.pop("split"), fields.pop("point"))
                self.entries[task] = Entry(**fields)
            except (ValueError, KeyError, TypeError, AttributeError):
                raise UserError(
                    f"{self._path} is damaged: delete line {number} to repeat that fit"
                ) from None
        write_atomically(self._path, whole_lines)

    def add(self, task: FitId, entry: Entry) -> None:
        with self._path.open("a", encoding="utf-8") as file:
            file.write(json.dumps(asdict(task) | asdict(entry)) + "\n")
            file.flush()
            os.fsync(file.fileno())
        self.entries[task] = entry

    def score(self, fold: int, point: str, splits: int) -> float | None:
        """The mean over the first `splits` validation splits, if each has a score."""
        entries = (self.entries.get(FitId(fold, split, point), Entry()) for split in range(splits))
        scores = [entry.score for entry in entries if entry.score is not None]
        return sum(scores) / splits if splits and len(scores) == splits else None

    def failure(self, fold: int, point: str, splits: int) -> str:
        reasons = (
            self.entries.get(FitId(fold, split, point), Entry()).reason for split in range(splits)
        )
        return next(filter(None, reasons), "")

    def pretraining(self, name: str) -> bytes | None:
        path = self._pretrainings / f"{name}.safetensors"
        return path.read_bytes() if path.exists() else None

    def keep_pretraining(self, name: str, content: bytes) -> None:
        write_atomically(self._pretrainings / f"{name}.safetensors", content)

    def drop_pretrainings(self) -> None:
        shutil.rmtree(self._pretrainings, ignore_errors=True)
