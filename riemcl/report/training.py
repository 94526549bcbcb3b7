"""What training did: the loss curves, the embedding, and how far views move."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from riemcl.report import figures
from riemcl.report.reading import Run

# Each one's title, axis and scale.
_MONITORED = {
    "test_accuracy": ("test accuracy", "accuracy, %", 100),
    "test_mae": ("test error", "MAE", 1),
}
_STAGES = {"pretrain": "Pretraining", "train": "Training with labels"}
DISTANCE_COLOURS = {"two views of one sample": figures.BLUE, "views of two samples": figures.ORANGE}
_MOMENTS = {"before": "Before training", "after": "After training"}


@dataclass(frozen=True)
class Panel:
    title: str
    image: figures.Chart
    note: str = ""


def _fold_lines(run: Run, stage: str, name: str, colour: str) -> list[figures.Line]:
    every, scale = 1, 1
    if name in _MONITORED:
        every, scale = run.config.get("monitor") or 1, _MONITORED[name][2]
    series = (fold["history"].get(stage, {}).get(name) for fold in run.result["folds"])
    return [
        ([every * (k + 1) for k in range(len(values))], [scale * value for value in values], colour)
        for values in series
        if values
    ]


def _mean_line(lines: Sequence[figures.Line]) -> figures.Line:
    """Over the epochs that every fold has: `epochs: auto` follows each fold's size."""
    epochs, _, colour = min(lines, key=lambda line: len(line[0]))
    return (
        epochs,
        np.mean([values[: len(epochs)] for _, values, _ in lines], axis=0).tolist(),
        colour,
    )


def curve_panels(runs: Sequence[Run], colours: Sequence[str]) -> list[Panel]:
    """Each run's mean over its folds. A run on its own also shows the folds."""
    histories = [fold["history"] for run in runs for fold in run.result["folds"]]
    panels = []
    for stage, title in _STAGES.items():
        for name in dict.fromkeys(name for history in histories for name in history.get(stage, {})):
            by_run = [
                _fold_lines(run, stage, name, colour)
                for run, colour in zip(runs, colours, strict=True)
            ]
            means, folds = (
                [_mean_line(lines) for lines in by_run if lines],
                by_run[0] if len(runs) == 1 else [],
            )
            if name in _MONITORED:
                note = "For display only: nothing in training or selection saw it."
                what, axis, _ = _MONITORED[name]
                panels.append(Panel(f"{title}: {what}", figures.curves(means, folds, axis), note))
            else:
                panels.append(
                    Panel(f"{title}: {name}", figures.curves(means, folds, "weighted loss"))
                )
    return panels


def class_colours(run: Run) -> dict[str, str]:
    """The colour of each label in the embedding, in the order of the classes. No label is the empty name."""
    shown = run.result.get("diagnostics", {}).get("embedding", {}).get("labels", [])
    names = list(dict.fromkeys([*map(str, run.result["classes"]), *filter(None, shown)]))
    colours = dict(zip(names, figures.palette(len(names)), strict=True))
    return colours | ({"": figures.GREY} if "" in shown else {})


def embedding_panels(run: Run) -> list[Panel]:
    if not (embedding := run.result.get("diagnostics", {}).get("embedding")):
        return []
    colour_of = class_colours(run)
    colours = np.array([colour_of[label] for label in embedding["labels"]])
    moments = _MOMENTS if "before" in embedding else {"after": "The weightiest branch"}
    return [
        Panel(title, figures.embedding(np.array(embedding[when]), colours))
        for when, title in moments.items()
    ]


def _distance_panel(title: str, distances: dict[str, list[float]]) -> Panel:
    views, samples = (np.array(distances[kind], dtype=float) for kind in ("views", "samples"))
    views, samples = views[np.isfinite(views)], samples[np.isfinite(samples)]
    if len(views) and len(samples) and np.median(samples) > 0:
        note = f"At the median, views lie {np.median(views) / np.median(samples):.2f} times as far apart as samples."
    else:
        note = "Most samples coincide, so there is no distance to compare the views with."
    return Panel(title, figures.distances(views, samples), note)


def distance_panels(run: Run) -> list[Panel]:
    distances = run.result.get("diagnostics", {}).get("distances")
    return (
        [_distance_panel(title, distances[when]) for when, title in _MOMENTS.items()]
        if distances
        else []
    )
