"""Why the model decided: bars for channels, bands and times, and a map of the scalp."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from riemcl.report import figures
from riemcl.report.reading import Run

if TYPE_CHECKING:  # it would load torch
    from riemcl.inference.explaining import Evidence

_TITLES = {"channels": "Channels", "bands": "Bands", "times": "Stretches of time"}
_MOST_BARS = 10


@dataclass(frozen=True)
class Bars:
    title: str
    parts: list[Evidence]
    left_out: int

    def length(self, part: Evidence) -> float:
        """In percent of the longest bar."""
        longest = max(one["mean"] for one in self.parts)
        return round(100 * max(part["mean"], 0) / longest, 1) if longest > 0 else 0.0


def bars_of(run: Run) -> list[Bars]:
    found = run.result.get("diagnostics", {}).get("explanation", {})
    return [
        Bars(_TITLES[key], parts[:_MOST_BARS], len(parts[_MOST_BARS:]))
        for key, parts in found.items()
    ]


def scalp_map(run: Run) -> figures.Chart | None:
    """None unless four channels or more have a place on the head."""
    diagnostics = run.result.get("diagnostics", {})
    channels, positions = (
        diagnostics.get("explanation", {}).get("channels", []),
        diagnostics.get("positions", {}),
    )
    placed = [
        (rank, one) for rank, one in enumerate(channels, 1) if any(positions.get(one["name"], ()))
    ]
    if len(placed) < 4:
        return None
    x, y, z = np.array([positions[one["name"]] for _, one in placed]).T
    # Seen from above: the distance from the middle is the angle from the top of the head.
    radius, around = np.arctan2(np.hypot(x, y), z), np.arctan2(y, x)
    radius /= max(radius.max(), np.pi / 2) * 1.08
    points = np.column_stack([radius * np.cos(around), radius * np.sin(around)])
    marks = [str(rank) if rank <= _MOST_BARS else "" for rank, _ in placed]
    return figures.scalp(points, np.array([one["mean"] for _, one in placed]), marks)
