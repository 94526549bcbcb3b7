"""The figures and tables of a run or a benchmark, with their captions."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from riemcl.evaluation.scores import SCORES
from riemcl.report import figures, training
from riemcl.report.answers import answer_panels
from riemcl.report.benchmark import charts as benchmark_charts
from riemcl.report.benchmark import wording
from riemcl.report.benchmark.ranking import Ranking
from riemcl.report.benchmark.table import Table
from riemcl.report.branches import branches_of
from riemcl.report.confusion import Confusion
from riemcl.report.events import Events, events_in
from riemcl.report.explanation import bars_of, scalp_map
from riemcl.report.groups import group_table
from riemcl.report.labels import label_panels
from riemcl.report.paper import charts
from riemcl.report.paper.latex import TableOf
from riemcl.report.reading import Run, as_text
from riemcl.report.strips import score_strips
from riemcl.report.sweep import Sweep
from riemcl.report.wording import how_scored, score_rows


@dataclass(frozen=True)
class FigureOf:
    name: str
    caption: str
    chart: figures.Chart


Exhibits = Iterator[FigureOf | TableOf]


def _panels(
    name: str,
    panels: Iterable[training.Panel],
    about: str = "",
    legend: dict[str, str] | None = None,
) -> Exhibits:
    """Files are numbered, since a title may hold a user's words."""
    panels = list(panels)
    for number, panel in enumerate(panels, 1):
        title = re.sub(r"(?<![?.])$", ".", panel.title)
        chart = charts.with_legend(panel.image, legend) if legend else panel.image
        file = f"{name}-{number}" if len(panels) > 1 else name
        yield FigureOf(file, f"{about} {title} {panel.note}", chart)


def _scores(run: Run) -> Exhibits:
    headings, *rows = score_rows(run)
    caption = f"Test scores. {how_scored(run)}"
    yield TableOf("scores", caption, headings, rows, closing=int(run.shows_chance_level))
    marks = "" if run.is_pooled else ": dots are folds, and bars are means"
    caption = f"Test {run.main.title}{marks}.{' The dashed line is chance.' * bool(run.chance)}"
    yield FigureOf("score-chart", caption, charts.strips(score_strips(run)))
    if len(run.result["folds"]) > 1:
        rows = [
            [
                *map(str, (number, fold["train"], fold["test"])),
                *(
                    run.main.text(own[run.main_score]["folds"][number])
                    for own in run.scores.values()
                ),
            ]
            for number, fold in enumerate(run.result["folds"])
        ]
        headings = ["fold", "trained on", "tested on", *run.scores]
        caption = f"Each fold’s {run.main.title}{', in %' * run.main.of_classes}."
        yield TableOf("folds", caption, headings, rows)
    if groups := group_table(run):
        rows = [[name, *cells] for name, cells in groups.rows.items()]
        caption = f"{groups.title}. {groups.summary}"
        yield TableOf("groups", caption, ["group", *groups.headings], rows)


def _branches(run: Run) -> Exhibits:
    score = SCORES["r2" if run.is_regression else "accuracy"]
    if rows := [
        [one.name, one.descriptor, score.text(one.score), f"{100 * one.weight:.1f}"]
        for one in branches_of(run)
    ]:
        alone = f"{score.title} alone{', %' * score.of_classes}"
        caption = "Each branch’s score on held-out training labels, and its weight, as means over the folds."
        yield TableOf("branches", caption, ["branch", "descriptor", alone, "weight, %"], rows)


def _sweep(sweep: Sweep) -> Exhibits:
    rows = [
        [
            ", ".join(f"{key} = {as_text(value)}" for key, value in trial["point"].items()) or "–",
            str(wins),
            sweep.score.text(trial["score"]),
        ]
        for trial, wins in sweep.winners
    ]
    headings = ["settings", "folds won", sweep.score.title]
    yield TableOf("winners", "The sweep’s winners, with their validation scores.", headings, rows)
    panels = []
    for one in sweep.parameters:
        title = f"The validation score of each trial against {one.key}"
        if one.numeric:
            chart = sweep.scatter(one)
            chart.axes.set_xlabel(figures.drawable(one.key), parse_math=False)
            panels.append(training.Panel(title, chart))
        elif strips := sweep.strips(one):
            panels.append(training.Panel(title, charts.strips(strips)))
    yield from _panels("sweep", panels)
    for number, found in enumerate(sweep.heat_maps(), 1):
        rows = [
            [
                row,
                *(
                    cell if isinstance(cell, str) else sweep.score.text(cell)
                    for cell in (found.cells.get((row, key), "") for key in found.columns.levels)
                ),
            ]
            for row in found.rows.levels
        ]
        caption = f"Mean validation score by {found.rows.key} (rows) and {found.columns.key}."
        yield TableOf(f"sweep-pair-{number}", caption, ["", *found.columns.levels], rows)


def _explanation(run: Run) -> Exhibits:
    unit, scalp = "the label’s unit" if run.is_regression else "log-odds", scalp_map(run)
    for number, found in enumerate(bars_of(run), 1):
        caption = (
            f"{found.title} that the model uses: how far one part of another test sample moves the "
            "answer towards that sample’s label, with its standard error."
        )
        chart = charts.bars(found, unit, numbered=bool(scalp) and number == 1)
        yield FigureOf(f"evidence-{number}", caption, chart)
    if scalp:
        yield FigureOf("scalp", "The channels on the scalp, numbered by their evidence.", scalp)


def _events(events: Events) -> Exhibits:
    headings, *rows = events.score_rows()
    yield TableOf("events", f"Scores of the events, in %. {events.how_scored}", headings, rows)
    headings, *rows = events.class_rows()
    yield TableOf("events-by-class", "Each class’s events, summed over the folds.", headings, rows)
    about = "The true and the predicted events of"
    yield from _panels("timeline", events.timelines(), about, events.colours)


def of_run(run: Run) -> Exhibits:
    if run.scores:
        yield from _scores(run)
    if events := events_in(run):
        yield from _events(events)
    yield from _panels("label-curve", label_panels(run))
    yield from _branches(run)
    if "sweep" in run.result:
        yield from _sweep(Sweep(run.result["sweep"]))
    yield from _panels("training", training.curve_panels([run], [figures.BLUE]))
    yield from _panels("predictions" if run.is_regression else "calibration", answer_panels(run))
    if "confusion" in run.result:
        found = Confusion(run.result["confusion"], run.result["classes"])
        caption = "Test predictions, summed over the folds. Darker is a larger share of the row."
        yield FigureOf("confusion", caption, charts.confusion(found))
        if found.image:
            rows = [[name, str(number)] for number, name in enumerate(found.classes, 1)]
            yield TableOf("classes", "The classes of the confusion matrix.", ["", "number"], rows)
    yield from _explanation(run)
    colours = None if run.is_regression else training.class_colours(run)
    about = "The features of training samples."
    yield from _panels("embedding", training.embedding_panels(run), about, colours)
    about = "Views against samples."
    yield from _panels("views", training.distance_panels(run), about, training.DISTANCE_COLOURS)


def of_benchmark(table: Table) -> Exhibits:
    columns, ranking = table.columns(), Ranking(table)
    rows = [
        [name, *(wording.cell_text(table, one, name) for one in columns)] for name in table.datasets
    ]
    bold = frozenset(
        (row, 1 + columns.index(best))
        for row, name in enumerate(table.datasets)
        for best in ranking.best_on(name)
    )
    closing = [[title, *cells] for title, cells in wording.summary_rows(ranking).items()]
    score, over = SCORES[table.score], wording.on_the_ranks(ranking)
    caption = (
        f"Test {score.title}{' in %' * score.of_classes}{', with the best in bold' * bool(bold)}. "
        f"{over} {wording.on_the_table(table)}"
    )
    headings = ["dataset", *(column.label for column in columns)]
    yield TableOf("scores", caption, headings, rows + closing, bold, len(closing))
    if ranking.compares:
        labels, places = (
            [one.column.label for one in ranking.standings],
            range(len(ranking.standings)),
        )
        rows = [
            [labels[row], *("" if k == row else ranking.record(row, k) for k in places)]
            for row in places
        ]
        bold = frozenset((row, k + 1) for row in places for k in places if ranking.differ(row, k))
        test = wording.on_the_test(ranking)
        caption = f"Each row’s wins, ties and losses against each column. Bold pairs differ. {test}"
        yield TableOf("wins", caption, ["", *labels], rows, bold)
        caption = f"A bar joins methods among which no two differ. {over} {test}"
        yield FigureOf(
            "critical-difference", caption, benchmark_charts.critical_difference(ranking)
        )
    if ranking.standings:
        untimed = any(column.is_published for column in columns)
        caption = f"Mean {score.title} against time. {over}"
        caption += " Published methods were not timed, and are dashed lines." * untimed
        yield FigureOf("time", caption, benchmark_charts.score_against_time(ranking))
