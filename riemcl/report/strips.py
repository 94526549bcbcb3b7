"""A chart of named rows of scores on one axis. It is laid out in HTML, so names wrap on a narrow screen."""

import math
from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Strip:
    name: str
    values: Sequence[float]
    stressed: bool = True

    @property
    def mean(self) -> float:
        return sum(self.values) / len(self.values)


class StripChart:
    def __init__(self, strips: Sequence[Strip]) -> None:
        self.strips = strips
        percents = [100 * value for strip in strips for value in strip.values]
        low, high = min(percents), max(percents)
        step = next(step for step in (1, 2, 5, 10, 20, 25) if high - low <= 4 * step)
        first = min(math.floor(low / step) * step, 100 - step)
        last = max(math.ceil(high / step) * step, first + step)
        self.ticks = range(first, last + 1, step)

    def place(self, score: float) -> float:
        """How far along the axis a score lies, in percent of its length."""
        return round(100 * (100 * score - self.ticks[0]) / (self.ticks[-1] - self.ticks[0]), 2)
