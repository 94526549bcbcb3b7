"""The Markdown tables of docs/results.md."""

import numpy as np
from experiments import GROUPS

from riemcl.evaluation.results import FoldResult

Results = dict[tuple[str, str, str], list[FoldResult]]
METHODS = ("model", "untrained", "tangent", "mdm")


def accuracies(folds: list[FoldResult], method: str) -> np.ndarray:
    return 100 * np.array([fold.score(method, "accuracy") for fold in folds], dtype=float)


def _cell(folds: list[FoldResult], method: str) -> str:
    if method not in folds[0].predictions:
        return ""
    values = accuracies(folds, method)
    return f"{values.mean():.1f}" + (f" ± {values.std(ddof=1):.1f}" if len(values) > 1 else "")


def markdown(results: Results) -> str:
    lines = []
    for group in GROUPS:
        lines += [
            f"## {group}",
            "",
            f"| | {' | '.join(METHODS)} | folds | minutes on one core |",
            "|---" * 7 + "|",
        ]
        for (of, name, variant), folds in results.items():
            if of == group:
                cells = [_cell(folds, method) for method in METHODS]
                minutes = sum(fold.seconds for fold in folds) / 60
                lines.append(
                    f"| {f'{name}, {variant}'.strip(', ')} | {' | '.join(cells)} | {len(folds)} | {minutes:.1f} |"
                )
        lines.append("")
    return "\n".join(lines)
