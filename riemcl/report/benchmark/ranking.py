"""Compares methods over datasets: mean ranks, wins and losses, and Wilcoxon's test with Holm's correction."""

from dataclasses import dataclass
from decimal import Decimal
from itertools import combinations

import numpy as np
from scipy import stats

from riemcl.evaluation.scores import SCORES
from riemcl.report.benchmark.table import Column, Table

ALPHA = 0.05
_DECIMALS = 8  # equal differences of fractions can disagree in their last bits


def holm(p_values: np.ndarray) -> np.ndarray:
    """Each p-value as adjusted by Holm's step-down method."""
    order = np.argsort(p_values, kind="stable")
    adjusted = np.empty(len(order))
    adjusted[order] = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    return adjusted.clip(max=1)


def pairwise_p_values(scores: np.ndarray) -> np.ndarray:
    """(M, M) for `scores` (datasets, M): two-sided signed-rank tests, adjusted for all pairs."""
    first, second = np.triu_indices(scores.shape[1], 1)
    differences = (scores[:, first] - scores[:, second]).round(_DECIMALS).T
    found = [stats.wilcoxon(one[one != 0]).pvalue if one.any() else 1.0 for one in differences]
    adjusted = np.ones((scores.shape[1],) * 2)
    adjusted[first, second] = adjusted[second, first] = holm(np.array(found))
    return adjusted


def cliques_of(differs: np.ndarray) -> list[tuple[int, int]]:
    """The first and last of each longest run of methods, in order of rank, in which no two differ."""
    runs = [
        (first, last)
        for first, last in combinations(range(len(differs)), 2)
        if not differs[first : last + 1, first : last + 1].any()
    ]
    return [
        run
        for run in runs
        if not any(other != run and other[0] <= run[0] and run[1] <= other[1] for other in runs)
    ]


@dataclass(frozen=True)
class Standing:
    """One method, over the datasets that are ranked."""

    column: Column
    mean: float
    rank: float
    seconds: float | None  # a dataset, on average


class Ranking:
    """Over the datasets on which every method has a score. All is in order of mean rank, the best first."""

    def __init__(self, table: Table) -> None:
        self.table, columns = table, table.columns()
        if not _shared(table, columns):  # a sparse published table must not stop the rest
            columns = [column for column in columns if not column.is_published]
        self.datasets = _shared(table, columns)
        self.left_out = [name for name in table.datasets if name not in self.datasets]
        self.standings: list[Standing] = []
        if not self.datasets:
            return
        scores = np.array([[one.scores[name] for one in columns] for name in self.datasets])
        merits = SCORES[table.score].direction * scores.round(_decimals(columns))
        ranks = stats.rankdata(-merits, axis=1).mean(0)
        order = np.argsort(ranks, kind="stable")
        self.standings = [
            Standing(columns[k], scores[:, k].mean(), ranks[k], self._seconds(columns[k]))
            for k in order
        ]
        merits = merits[:, order]
        self.wins = (merits[:, :, None] > merits[:, None, :]).sum(0)  # of the row over the column
        self.p_values = pairwise_p_values(merits)
        self.cliques = cliques_of(self.p_values < ALPHA)

    def _seconds(self, column: Column) -> float | None:
        if column.is_published:
            return None
        return float(np.mean([column.measured[name].seconds for name in self.datasets]))

    @property
    def compares(self) -> bool:
        return len(self.standings) > 1

    @property
    def can_differ(self) -> bool:
        """Whether a method that won on every dataset would be found to differ."""
        pairs = len(self.standings) * (len(self.standings) - 1) // 2
        return pairs * 2.0 ** (1 - len(self.datasets)) < ALPHA

    def record(self, row: int, column: int) -> str:
        """Wins, ties and losses of one method against another."""
        wins, losses = self.wins[row, column], self.wins[column, row]
        return f"{wins}–{len(self.datasets) - wins - losses}–{losses}"

    def differ(self, row: int, column: int) -> bool:
        return bool(self.p_values[row, column] < ALPHA)

    def p_text(self, row: int, column: int) -> str:
        p = self.p_values[row, column]
        return "p < 0.001" if p < 0.001 else f"p = {p:.3f}"

    def best_on(self, dataset: str) -> list[Column]:
        columns = [one for one in self.table.columns() if dataset in one.scores]
        direction, decimals = SCORES[self.table.score].direction, _decimals(self.table.columns())
        merits = [direction * np.round(one.scores[dataset], decimals) for one in columns]
        best = [one for one, merit in zip(columns, merits, strict=True) if merit == max(merits)]
        return best if len(columns) > 1 else []


def _shared(table: Table, columns: list[Column]) -> list[str]:
    return [name for name in table.datasets if all(name in one.scores for one in columns)]


def _decimals(columns: list[Column]) -> int:
    """Those of the published scores, since a measured 93.333 does not beat a printed 93.33."""
    printed = [value for one in columns if one.is_published for value in one.scores.values()]
    places = (-int(Decimal(repr(value)).as_tuple().exponent) for value in printed)
    return min(max(places, default=_DECIMALS), _DECIMALS)
