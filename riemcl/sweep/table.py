"""A finished sweep's trials: result.json's `sweep`, and trials.csv."""

import json
from itertools import zip_longest
from statistics import fmean
from typing import Any

from riemcl.evaluation.scores import SCORES
from riemcl.storage import csv_text
from riemcl.sweep.plan import Plan
from riemcl.sweep.points import Point


def _trial(plan: Plan, number: int, point: Point) -> dict[str, Any]:
    ledger, selections = plan.ledger, plan.selections
    folds = [ledger.score(one.fold, point.id, one.splits) for one in selections]
    failure = next(
        filter(None, (ledger.failure(one.fold, point.id, one.splits) for one in selections)), ""
    )
    stopped = [
        one.fold
        for one in selections
        if one.splits and folds[one.fold] is None and point in one.points
    ]
    if point.experiment is None:
        status, reason = "skipped", point.reason
    elif failure:
        status, reason = "failed", failure
    elif stopped:
        status, reason = "stopped", f"stopped early in fold {', '.join(map(str, stopped))}"
    else:
        status, reason = "done", ""
    scores = [score for score in folds if score is not None]
    score = fmean(scores) if scores and not failure else None
    return {
        "trial": number,
        "point": point.values,
        "status": status,
        "reason": reason,
        "score": score,
        "folds": folds,
    }


def _merit(trial: dict[str, Any], direction: int) -> tuple[int, float]:
    """Means over different folds do not compare, so the number of folds comes first."""
    scores = [score for score in trial["folds"] if score is not None]
    return len(scores), direction * round(sum(scores), 12)


def tabulate(plan: Plan) -> tuple[dict[str, Any], Point]:
    """The summary, and the point with the best mean validation score over all folds."""
    in_turn = (
        point
        for row in zip_longest(*(one.points for one in plan.selections))
        for point in row
        if point
    )
    points = list(dict.fromkeys(in_turn))
    trials = [_trial(plan, number, point) for number, point in enumerate(points)]
    direction = SCORES[plan.sweep.score].direction
    best = max(trials, key=lambda trial: _merit(trial, direction))["trial"]
    summary = {
        "score": plan.sweep.score,
        "keys": list(plan.space.axes),
        "trials": trials,
        "winners": [points.index(plan.winners[fold.number]) for fold in plan.folds],
        "best": best,
    }
    return summary, points[best]


def _cell(value: Any) -> Any:
    return value if type(value) in (int, float, str) else json.dumps(value, ensure_ascii=False)


def trials_csv(summary: dict[str, Any]) -> str:
    keys, winners = summary["keys"], summary["winners"]
    header = [
        "trial",
        *keys,
        "status",
        "score",
        "wins",
        *(f"fold_{k}" for k in range(len(winners))),
        "reason",
    ]
    rows = [
        [
            trial["trial"],
            *(_cell(trial["point"][key]) for key in keys),
            trial["status"],
            trial["score"],
            winners.count(trial["trial"]),
            *trial["folds"],
            trial["reason"],
        ]
        for trial in summary["trials"]
    ]
    return csv_text([header, *rows])
