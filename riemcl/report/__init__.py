"""One HTML file that opens offline: the report of a run or a benchmark, or several runs side by side."""

from collections.abc import Sequence
from itertools import count
from pathlib import Path

from riemcl.errors import UserError
from riemcl.report.benchmark.table import Table, holds_benchmark, read_table
from riemcl.report.reading import Run, read_runs
from riemcl.storage import refuse_existing, write_atomically

__all__ = ["read_folders", "report_path", "write_report"]


def read_folders(folders: Sequence[Path]) -> Table | list[Run]:
    """One benchmark, or finished runs."""
    benchmarks = list(filter(holds_benchmark, folders))
    if benchmarks and len(folders) > 1:
        raise UserError(f"{benchmarks[0]} holds a benchmark, which has a report of its own")
    return read_table(folders[0]) if benchmarks else read_runs(folders)


def report_path(folders: Sequence[Path], out: Path | None) -> Path:
    """`out` if it is free, else one folder's own report.html, else a free name in the working directory."""
    read_folders(folders)  # refuses a folder that holds nothing finished
    if out is not None:
        refuse_existing(out)
        if out.suffix.lower() not in (".html", ".htm"):
            raise UserError(
                f"--out {out}: the report is HTML, so its name must end in .html. "
                "For figures as PDF and tables as LaTeX, use --paper FOLDER"
            )
        return out
    if len(folders) == 1:
        return folders[0] / "report.html"
    names = (
        Path("comparison.html" if number == 1 else f"comparison-{number}.html")
        for number in count(1)
    )
    return next(name for name in names if not name.exists())


def write_report(folders: Sequence[Path], out: Path) -> None:
    """Reads only each run's result.json and config.yaml, or a benchmark's benchmark.json."""
    from riemcl.report import pages  # loads matplotlib

    found = read_folders(folders)
    if isinstance(found, Table):
        page = pages.benchmark_page(folders[0].resolve().name, found)
    else:
        page = pages.run_page(found[0]) if len(found) == 1 else pages.comparison_page(found)
    write_atomically(out, page.encode(errors="replace"))  # a folder's name need not be valid UTF-8
