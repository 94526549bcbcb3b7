"""The table of subjects, for the terminal and the report."""

from dataclasses import dataclass

from riemcl.evaluation.scores import SCORES
from riemcl.report.reading import Run


@dataclass(frozen=True)
class GroupTable:
    title: str
    headings: list[str]
    rows: dict[str, list[str]]  # by group
    summary: str = ""


def _methods(run: Run) -> list[str]:
    return ["model", *run.baselines]


def _of_scores(run: Run) -> GroupTable:
    by_group, name = run.result["by_group"], run.main_score
    has_area = all("roc_auc" in methods["model"] for methods in by_group.values())
    if has_area and len(run.result["classes"]) == 2:
        name = "roc_auc"
    score = SCORES[name]
    rows = {
        group: [score.text(own[method].get(name)) for method in _methods(run)]
        for group, own in by_group.items()
    }
    title = f"Each group’s {score.title}{', in %' * score.of_classes}"
    return GroupTable(title, _methods(run), rows)


def _of_numbers(run: Run) -> GroupTable:
    rows = {
        group: [
            f"{own['model']['label']:.4g}",
            *(f"{own[method]['predicted']:.4g}" for method in _methods(run)),
        ]
        for group, own in run.result["group_predictions"].items()
    }
    return GroupTable("Each group’s mean prediction", ["label", *_methods(run)], rows)


def _of_classes(run: Run) -> GroupTable:
    pooled = run.result["group_predictions"]
    rows = {
        group: [
            str(own["model"]["label"]),
            SCORES["accuracy"].text(run.result["by_group"][group]["model"]["accuracy"]),
            *(
                f"{own[method]['predicted']} ({own[method]['probability']:.2f})"
                for method in _methods(run)
            ),
        ]
        for group, own in pooled.items()
    }
    answers = [own["model"] for own in pooled.values()]
    counts = []
    for name in run.result["classes"]:
        right = [one["predicted"] == name for one in answers if one["label"] == name]
        if right:
            counts.append(f"{sum(right)} of {len(right)} '{name}'")
    total = sum(one["predicted"] == one["label"] for one in answers)
    detail = f": {', '.join(counts)}" if len(counts) <= 5 else ""
    return GroupTable(
        "Each group’s pooled prediction, with its mean probability",
        ["label", "samples right, %", *_methods(run)],
        rows,
        f"The model is right on {total} of {len(answers)} groups{detail}.",
    )


def group_table(run: Run) -> GroupTable | None:
    """Pooled predictions where every group has one label, else one score. None for under two groups."""
    groups = len(run.result.get("by_group", {}))
    if groups < 2:
        return None
    if len(run.result["group_predictions"]) < groups:
        return _of_scores(run)
    return _of_numbers(run) if run.is_regression else _of_classes(run)
