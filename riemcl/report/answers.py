"""The model's answers against the truth: its calibration or, under regression, its numbers."""

import numpy as np

from riemcl.report import figures
from riemcl.report.reading import Run
from riemcl.report.training import Panel


def answer_panels(run: Run) -> list[Panel]:
    if points := run.result.get("scatter"):
        tested = sum(fold["test"] for fold in run.result["folds"])
        title = f"{len(points)} of the {tested} test predictions"
        image = figures.against_diagonal(np.array(points), "true", "predicted")
        return [Panel(title if len(points) < tested else "Every test prediction", image)]
    if not (found := run.result.get("calibration")):
        return []
    bins = 100 * np.array(found["bins"])
    note = (
        f"On average it is {found['confidence']:.0%} sure and {found['accuracy']:.0%} right. "
        f"The expected calibration error is {found['error']:.3f}. Each dot is an equal share of the "
        "test predictions, and dots below the line are too sure."
    )
    image = figures.against_diagonal(bins, "confidence, %", "accuracy, %", joined=True)
    return [Panel("Is the model right as often as it is sure?", image, note)]
