from collections.abc import Sequence
from pathlib import Path


def write_report(folders: Sequence[Path], out: Path) -> None: ...
