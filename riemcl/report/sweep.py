"""A sweep's trials: the score against each parameter and each pair, the winners, and what did not finish."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np

from riemcl.evaluation.scores import SCORES
from riemcl.report import figures
from riemcl.report.reading import as_text
from riemcl.report.strips import Strip, StripChart

Trial = dict[str, Any]

_MOST_LEVELS, _BINS, _MOST_MAPS = 8, 5, 6
_LOG_SPAN = 30


@dataclass(frozen=True)
class Parameter:
    """`level_of` puts each trial on one of the `levels`: its value, or its range where numbers are many."""

    key: str
    levels: list[str]
    level_of: dict[int, str]
    numeric: bool
    log: bool = False


@dataclass(frozen=True)
class HeatMap:
    """A cell holds its finished trials' mean score, or else the status of one that did not finish."""

    rows: Parameter
    columns: Parameter
    cells: dict[tuple[str, str], float | str]
    direction: int

    def shade(self, score: float) -> float:
        score *= self.direction
        scores = [
            self.direction * cell for cell in self.cells.values() if not isinstance(cell, str)
        ]
        low, high = min(scores), max(scores)
        return 0.08 + 0.92 * (score - low) / (high - low) if high > low else 0.3


def _parameter(key: str, trials: list[Trial]) -> Parameter:
    values = {trial["trial"]: trial["point"][key] for trial in trials if key in trial["point"]}
    texts = {number: as_text(value) for number, value in values.items()}
    if not values or any(type(value) not in (int, float) for value in values.values()):
        return Parameter(key, list(dict.fromkeys(texts.values())), texts, numeric=False)
    distinct = sorted(set(values.values()))
    low, high = distinct[0], distinct[-1]
    log = low > 0 and high / low >= _LOG_SPAN
    if len(distinct) <= _MOST_LEVELS:
        return Parameter(
            key, list(dict.fromkeys(map(as_text, distinct))), texts, numeric=True, log=log
        )
    edges = np.geomspace(low, high, _BINS + 1) if log else np.linspace(low, high, _BINS + 1)
    ranges = [f"{edges[k]:.3g} to {edges[k + 1]:.3g}" for k in range(_BINS)]
    binned = {
        number: ranges[np.searchsorted(edges[1:-1], value)] for number, value in values.items()
    }
    return Parameter(key, list(dict.fromkeys(ranges)), binned, numeric=True, log=log)


def _has_score(trial: Trial) -> bool:
    return trial["score"] is not None and bool(np.isfinite(trial["score"]))


def _finished(trial: Trial) -> bool:
    return trial["status"] == "done" and _has_score(trial)


def _remoteness(pair: tuple[Parameter, Parameter]) -> tuple[bool, bool]:
    """Puts (alpha, beta) first, then other options of one plugin."""
    (first_owner, _, first), (second_owner, _, second) = (
        parameter.key.rpartition(".") for parameter in pair
    )
    return first_owner != second_owner, {first, second} != {"alpha", "beta"}


class Sweep:
    def __init__(self, sweep: dict[str, Any]) -> None:
        self.score, self.keys, self.trials = SCORES[sweep["score"]], sweep["keys"], sweep["trials"]
        by_number = {trial["trial"]: trial for trial in self.trials}
        self.best = by_number[sweep["best"]]
        wins = Counter(sweep["winners"])
        wins.setdefault(sweep["best"], 0)  # the best on average need not win any fold
        self.winners = [(by_number[number], count) for number, count in wins.most_common()]
        self.statuses = Counter(trial["status"] for trial in self.trials)
        self.unfinished = [trial for trial in self.trials if trial["status"] != "done"]
        parameters = (_parameter(key, self.trials) for key in self.keys)
        self.parameters = [parameter for parameter in parameters if len(parameter.levels) > 1]

    def scatter(self, parameter: Parameter) -> figures.Chart:
        trials = [
            trial for trial in self.trials if _has_score(trial) and parameter.key in trial["point"]
        ]
        return figures.score_against(
            np.array([trial["point"][parameter.key] for trial in trials], dtype=float),
            np.array([trial["score"] for trial in trials]),
            np.array([_finished(trial) for trial in trials], dtype=bool),
            log=parameter.log and bool(trials),
            in_percent=self.score.of_classes,
        )

    def strips(self, parameter: Parameter) -> StripChart | None:
        scores: dict[str | None, list[float]] = defaultdict(list)
        for trial in filter(_finished, self.trials):
            scores[parameter.level_of.get(trial["trial"])].append(trial["score"])
        strips = [Strip(level, scores[level]) for level in parameter.levels if scores[level]]
        return StripChart(strips, self.score) if strips else None

    def _heat_map(self, rows: Parameter, columns: Parameter) -> HeatMap:
        trials_in: dict[tuple[str, str], list[Trial]] = defaultdict(list)
        for trial in self.trials:
            if (number := trial["trial"]) in rows.level_of and number in columns.level_of:
                trials_in[rows.level_of[number], columns.level_of[number]].append(trial)
        cells: dict[tuple[str, str], float | str] = {}
        for cell, trials in trials_in.items():
            scores = [trial["score"] for trial in trials if _finished(trial)]
            cells[cell] = float(np.mean(scores)) if scores else trials[0]["status"]
        return HeatMap(rows, columns, cells, self.score.direction)

    def heat_maps(self) -> list[HeatMap]:
        pairs = sorted(combinations(self.parameters, 2), key=_remoteness)
        return [self._heat_map(*pair) for pair in pairs[:_MOST_MAPS]]
