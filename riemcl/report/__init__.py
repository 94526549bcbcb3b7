"""One HTML file that opens offline: a run's report, or several runs side by side."""

from collections.abc import Sequence
from itertools import count
from pathlib import Path

from riemcl.report.reading import read_runs
from riemcl.storage import refuse_existing, write_atomically

__all__ = ["report_path", "write_report"]


def report_path(folders: Sequence[Path], out: Path | None) -> Path:
    """`out` if it is free, else one run's own report.html, else a free name in the working directory."""
    read_runs(folders)  # refuses a folder that holds no finished run
    if out is not None:
        refuse_existing(out)
        return out
    if len(folders) == 1:
        return folders[0] / "report.html"
    names = (
        Path("comparison.html" if number == 1 else f"comparison-{number}.html")
        for number in count(1)
    )
    return next(name for name in names if not name.exists())


def write_report(folders: Sequence[Path], out: Path) -> None:
    """Reads only each folder's result.json and config.yaml."""
    from riemcl.report.pages import comparison_page, run_page  # loads matplotlib

    runs = read_runs(folders)
    page = run_page(runs[0]) if len(runs) == 1 else comparison_page(runs)
    write_atomically(out, page.encode(errors="replace"))  # a folder's name need not be valid UTF-8
