"""What a fold and a whole run found. Their field names are the stored format."""

from dataclasses import dataclass, field
from typing import Any, NotRequired, TypedDict

from riemcl.evaluation.scores import score
from riemcl.training.job import History


class BranchResult(TypedDict):
    descriptor: str
    weight: float
    score: float | None  # alone, on held-out training labels
    recentred: bool


@dataclass(frozen=True)
class FoldResult:
    """Plain values only, so that it is stored as JSON. Three mappings are by method: the model and each baseline.

    A fold stored in format 1 has no `classes`, `probabilities`, `branches` or `method_seconds`.
    """

    number: int
    train_size: int
    samples: list[str] = field(default_factory=list)
    labels: list[Any] = field(default_factory=list)
    predictions: dict[str, list[Any]] = field(default_factory=dict)
    classes: list[Any] = field(default_factory=list)  # those of its training part
    probabilities: dict[str, list[list[float]]] = field(default_factory=dict)
    history: dict[str, History] = field(default_factory=dict)
    diagnostics: dict[str, Any] = field(default_factory=dict)
    branches: dict[str, BranchResult] = field(default_factory=dict)
    alternative: int | None = None
    transductive: bool = False
    warnings: list[str] = field(default_factory=list)
    seconds: float = 0.0
    method_seconds: dict[str, float] = field(default_factory=dict)

    def score(self, method: str, name: str) -> float:
        return score(name, self.labels, self.predictions[method])


class Spread(TypedDict):
    mean: float
    std: float
    folds: list[float]


class DataSummary(TypedDict):
    description: str
    samples: int
    labelled: int
    matrix_size: int  # the largest, of several branches
    fingerprint: str


class FoldSummary(TypedDict):
    train: int
    test: int
    alternative: int | None
    seconds: float
    history: dict[str, History]
    branches: NotRequired[dict[str, BranchResult]]
    method_seconds: NotRequired[dict[str, float]]


class Summary(TypedDict):
    """result.json. What is not required is absent from a fit, a plain run or format 1."""

    format: int
    scores: dict[str, dict[str, Spread]]
    transductive: bool
    baseline_metric: str
    data: DataSummary
    classes: list[Any]
    folds: list[FoldSummary]
    diagnostics: dict[str, Any]
    warnings: list[str]
    versions: dict[str, str]
    confusion: NotRequired[list[list[int]]]
    sweep: NotRequired[dict[str, Any]]
