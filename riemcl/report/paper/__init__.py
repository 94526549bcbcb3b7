"""What a paper needs of a run or a benchmark: figures as PDF, tables as LaTeX, and its methods."""

from collections.abc import Sequence
from pathlib import Path

from riemcl.errors import UserError
from riemcl.report import read_folders
from riemcl.report.benchmark.table import Table
from riemcl.report.paper import latex, methods
from riemcl.report.paper.exhibits import FigureOf, of_benchmark, of_run
from riemcl.storage import new_folder, refuse_existing


def write_paper(folders: Sequence[Path], out: Path) -> None:
    """Fills the new folder `out`. Its paper.tex shows all the rest."""
    refuse_existing(out, for_folder=True)
    found = read_folders(folders)
    if isinstance(found, Table):
        paragraph, exhibits = methods.of_benchmark(found), list(of_benchmark(found))
    elif len(found) == 1:
        paragraph, exhibits = methods.of_run(found[0]), list(of_run(found[0]))
    else:
        raise UserError(
            "--paper takes one run or benchmark: compare configs with `riemcl benchmark`"
        )
    body = [r"\input{methods}"]
    with new_folder(out) as folder:
        (folder / "methods.tex").write_text(latex.paragraph(paragraph), "utf-8")
        for exhibit in exhibits:
            if isinstance(exhibit, FigureOf):
                (folder / f"{exhibit.name}.pdf").write_bytes(exhibit.chart.pdf())
                body.append(latex.figure(exhibit.name, exhibit.caption))
            else:
                (folder / f"{exhibit.name}.tex").write_text(latex.table(exhibit), "utf-8")
                body.append(rf"\input{{{exhibit.name}}}")
        (folder / "paper.tex").write_text(latex.document(body), "utf-8")
