"""What each branch scored alone, and the weight that it got."""

from dataclasses import dataclass
from statistics import fmean

from riemcl.evaluation.results import BranchResult
from riemcl.report.reading import Run


@dataclass(frozen=True)
class BranchRow:
    """Means over the folds that had the branch."""

    name: str
    descriptor: str
    score: float | None
    weights: list[float]

    @property
    def weight(self) -> float:
        return fmean(self.weights)


def _row(name: str, folds: list[BranchResult]) -> BranchRow:
    scores = [fold["score"] for fold in folds if fold["score"] is not None]
    return BranchRow(
        name,
        folds[0]["descriptor"],
        fmean(scores) if scores else None,
        [fold["weight"] for fold in folds],
    )


def branches_of(run: Run) -> list[BranchRow]:
    """The weightiest first."""
    by_name: dict[str, list[BranchResult]] = {}
    for fold in run.result["folds"]:
        for name, branch in fold.get("branches", {}).items():
            by_name.setdefault(name, []).append(branch)
    return sorted((_row(*one) for one in by_name.items()), key=lambda row: -row.weight)
