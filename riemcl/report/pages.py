"""Fills the templates."""

from collections.abc import Sequence

from jinja2 import Environment, PackageLoader, StrictUndefined

from riemcl.errors import listing
from riemcl.evaluation.scores import SCORES
from riemcl.report import comparison, figures, training
from riemcl.report.answers import answer_panels
from riemcl.report.benchmark import charts, wording
from riemcl.report.benchmark.ranking import Ranking
from riemcl.report.benchmark.table import Table
from riemcl.report.branches import branches_of
from riemcl.report.confusion import Confusion
from riemcl.report.events import events_in
from riemcl.report.explanation import bars_of, scalp_map
from riemcl.report.groups import group_table
from riemcl.report.intervals import model_minus
from riemcl.report.labels import label_notes, label_panels
from riemcl.report.reading import Run, as_text
from riemcl.report.strips import StripChart, score_strips, strip_of
from riemcl.report.sweep import Sweep
from riemcl.report.verdicts import signed, verdicts
from riemcl.report.wording import how_scored

_TEMPLATES = Environment(
    loader=PackageLoader("riemcl.report"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.filters |= {
    "as_text": as_text,
    "percent": lambda fraction: "–" if fraction is None else f"{100 * fraction:.1f}",
    "listing": lambda names: listing(names, 12),
    "signed": signed,
}
_TEMPLATES.globals |= {
    "SCORES": SCORES,
    "verdicts": verdicts,
    "how_scored": how_scored,
    "model_minus": model_minus,
    "mismatch": comparison.mismatch,
    "lead": comparison.lead,
}


def run_page(run: Run) -> str:
    result = run.result
    return _TEMPLATES.get_template("run.html").render(
        run=run,
        chart=score_strips(run) if run.scores else None,
        events=events_in(run),
        groups=group_table(run),
        branches=branches_of(run),
        label_notes=label_notes(run),
        label_curve=label_panels(run),
        answers=answer_panels(run),
        sweep=Sweep(result["sweep"]) if "sweep" in result else None,
        curves=training.curve_panels([run], [figures.BLUE]),
        confusion=Confusion(result["confusion"], result["classes"])
        if "confusion" in result
        else None,
        explanation=bars_of(run),
        scalp=scalp_map(run),
        embeddings=training.embedding_panels(run),
        class_colours=training.class_colours(run),
        distances=training.distance_panels(run),
        distance_colours=training.DISTANCE_COLOURS,
    )


def comparison_page(runs: Sequence[Run]) -> str:
    scored, colours = [run for run in runs if run.scores], figures.palette(len(runs))
    reference = (scored or runs)[0]
    score = reference.main_score
    strips = [
        strip_of(run.name, run, "model", score) for run in scored if score in run.scores["model"]
    ]
    return _TEMPLATES.get_template("comparison.html").render(
        runs=runs,
        reference=reference,
        methods=list(dict.fromkeys(method for run in scored for method in run.scores)),
        chart=StripChart(strips, reference.main, reference.chance.get(score)) if strips else None,
        settings=comparison.differing_settings(runs),
        curves=training.curve_panels(runs, colours),
        run_colours={run.name: colour for run, colour in zip(runs, colours, strict=True)},
    )


def benchmark_page(name: str, table: Table) -> str:
    ranking = Ranking(table)
    warnings = (f"{one.dataset}: {text}" for one in table.measured for text in one.warnings)
    return _TEMPLATES.get_template("benchmark.html").render(
        name=name,
        table=table,
        title=SCORES[table.score].title,
        columns=table.columns(),
        ranking=ranking,
        words=wording,
        critical_difference=charts.critical_difference(ranking) if ranking.compares else None,
        against_time=charts.score_against_time(ranking) if ranking.standings else None,
        warnings=list(dict.fromkeys(warnings)),
    )
