"""Fills the templates."""

from collections.abc import Sequence

from jinja2 import Environment, PackageLoader, StrictUndefined

from riemcl.report import comparison, figures, training
from riemcl.report.confusion import Confusion
from riemcl.report.explanation import bars_of, scalp_map
from riemcl.report.intervals import model_minus
from riemcl.report.reading import Run, as_text
from riemcl.report.strips import Strip, StripChart
from riemcl.report.sweep import Sweep
from riemcl.report.verdicts import points, verdicts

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
    "points": points,
    "words": lambda name: name.replace("_", " "),
}
_TEMPLATES.globals |= {
    "verdicts": verdicts,
    "model_minus": model_minus,
    "mismatch": comparison.mismatch,
    "lead": comparison.lead,
}


def run_page(run: Run) -> str:
    result = run.result
    strips = [
        Strip(name, scores[run.main_score]["folds"], name == "model")
        for name, scores in run.scores.items()
    ]
    return _TEMPLATES.get_template("run.html").render(
        run=run,
        chart=StripChart(strips) if strips else None,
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
        distance_colours={
            "two views of one sample": figures.BLUE,
            "views of two samples": figures.ORANGE,
        },
    )


def comparison_page(runs: Sequence[Run]) -> str:
    scored, colours = [run for run in runs if run.scores], figures.palette(len(runs))
    strips = [Strip(run.name, run.scores["model"]["accuracy"]["folds"]) for run in scored]
    return _TEMPLATES.get_template("comparison.html").render(
        runs=runs,
        reference=(scored or runs)[0],
        methods=list(dict.fromkeys(method for run in scored for method in run.scores)),
        chart=StripChart(strips) if strips else None,
        settings=comparison.differing_settings(runs),
        curves=training.curve_panels(runs, colours),
        run_colours={run.name: colour for run, colour in zip(runs, colours, strict=True)},
    )
