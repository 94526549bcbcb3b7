"""The tables of a finished run or benchmark, on standard output."""

from pathlib import Path

from rich import box
from rich.console import Console
from rich.table import Table

from riemcl.cli.display import plain_console
from riemcl.experiment.run.runs import Result
from riemcl.report.benchmark import table as benchmark
from riemcl.report.benchmark import wording
from riemcl.report.benchmark.ranking import Ranking
from riemcl.report.events import events_in
from riemcl.report.groups import GroupTable, group_table
from riemcl.report.reading import read_runs
from riemcl.report.verdicts import on_chance
from riemcl.report.wording import how_scored, score_rows

_MOST_GROUPS = 40


def _table(first: str, headings: list[str]) -> Table:
    table = Table(first, box=box.SIMPLE_HEAD, collapse_padding=True)
    for heading in headings:
        table.add_column(heading, justify="right")
    return table


def _print_whole(console: Console, table: Table) -> None:
    """At its own width, since a narrow terminal would cut digits off."""
    table.width = console.measure(table, options=console.options.update_width(10_000)).maximum
    console.print(table, crop=False)


def print_rows(console: Console, cells: list[list[str]]) -> None:
    """A table whose first row has the headings."""
    (first, *headings), *rows = cells
    table = _table(first, headings)
    for row in rows:
        table.add_row(*row, style="bold" if row[0] == "model" else None)
    _print_whole(console, table)


def _print_groups(console: Console, groups: GroupTable) -> None:
    table = _table("group", groups.headings)
    for name, cells in list(groups.rows.items())[:_MOST_GROUPS]:
        table.add_row(name, *cells)
    console.print(f"\n{groups.title}:")
    _print_whole(console, table)
    if len(groups.rows) > _MOST_GROUPS:
        console.print(f"These are {_MOST_GROUPS} of {len(groups.rows)}; groups.csv has all.")
    if groups.summary:
        console.print(groups.summary)


def print_result(result: Result) -> None:
    assert result.folder  # a command always writes one
    console = plain_console(stderr=False)
    if not result.scores:
        console.print(f"Model: {result.folder / 'model'}")
    else:
        (run,) = read_runs([result.folder])
        if groups := group_table(run):
            _print_groups(console, groups)
        if events := events_in(run):
            print_rows(console, events.score_rows())
            console.print(events.how_scored)
        print_rows(console, score_rows(run))
        console.print(how_scored(run))
        if result["transductive"]:
            console.print(
                "Transductive: the model was adapted to each test session's samples, without their labels."
            )
        verdict = on_chance(run)
        console.print(
            f"{verdict.headline} {verdict.detail}", style="yellow" if run.at_chance else None
        )
    console.print(f"Report: {result.folder / 'report.html'}")


def print_benchmark(found: benchmark.Table, folder: Path) -> None:
    console, columns, ranking = plain_console(stderr=False), found.columns(), Ranking(found)
    table = _table(found.score_title, [one.label.replace(" (", "\n(") for one in columns])
    for dataset in found.datasets:
        table.add_row(dataset, *(wording.cell_text(found, one, dataset) for one in columns))
    table.add_section()
    for title, cells in wording.summary_rows(ranking).items():
        table.add_row(title, *cells, style="bold")
    _print_whole(console, table)
    console.print(f"{wording.on_the_ranks(ranking)} {wording.on_the_table(found)}".strip())
    if ranking.compares:
        console.print(" ".join(wording.on_the_best(ranking)))
    for one in found.failures:
        console.print(f"Failed: {one.method} on {one.dataset}: {one.reason}", style="yellow")
    console.print(f"Scores: {folder / 'scores.csv'}\nReport: {folder / 'report.html'}")
