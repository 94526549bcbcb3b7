"""The events of a run on continuous recordings: their scores, each class's counts, and some timelines."""

import numpy as np

from riemcl.evaluation.events import EVENT_SCORES, Tally
from riemcl.evaluation.results import EventSummary, Spread, Timeline
from riemcl.evaluation.scores import SCORES
from riemcl.report import figures
from riemcl.report.reading import Run
from riemcl.report.training import Panel

_LINES = {"true": "true", "model": "model", "no_context": "no context", "unadapted": "unadapted"}
_percent = SCORES["f1_macro"].text


def _spread_text(spread: Spread, *, pooled: bool) -> str:
    text = _percent(spread["mean"])
    if "interval" in spread:
        return f"{text} ({' to '.join(map(_percent, spread['interval']))})"
    return text + f" ± {_percent(spread['std'])}" * (len(spread["folds"]) > 1 and not pooled)


class Events:
    """Tables come as rows of text, with their headings first."""

    def __init__(self, run: Run) -> None:
        self._run, self._found = run, run.result["events"]
        self._tallies = {
            method: Tally(**{name: np.array(counts) for name, counts in tally.items()})
            for method, tally in self._found["tallies"].items()
        }
        self._palette = figures.palette(len(self._found["classes"]))

    def score_rows(self) -> list[list[str]]:
        rows = [["events", *EVENT_SCORES.values()]]
        for method, scores in self._found["scores"].items():
            cells = [
                _spread_text(scores[name], pooled=self._run.is_pooled) for name in EVENT_SCORES
            ]
            rows.append([_LINES[method], *cells])
        return rows

    @property
    def how_scored(self) -> str:
        chosen, folds = self._found["folds_with_context"], len(self._run.result["folds"])
        choice = f"Held-out training recordings chose context in {chosen} of {folds} folds."
        if chosen in (0, folds):
            choice = (
                "Held-out training recordings chose context." if chosen else "It uses no context."
            )
        return f"The model slid over the whole of each test recording. {choice}"

    def class_rows(self) -> list[list[str]]:
        tally, rate = self._tallies["model"], self._found["rate"]
        false = tally.events - tally.found
        hours = tally.true_rows.sum() / (3600 * rate) if rate else None
        columns = {
            "true bouts": map(str, tally.bouts),
            "found": map(str, tally.found),
            "missed": map(str, tally.bouts - tally.found),
            "false": map(str, false),
            "false an hour": (f"{count / hours:.1f}" if hours else "–" for count in false),
            "step F1": map(_percent, tally.step_f1_by_class),
            "without context": map(_percent, self._tallies["no_context"].step_f1_by_class),
        }
        rows = zip(self._found["classes"], *columns.values(), strict=True)
        met = tally.bouts + tally.events
        return [
            ["class", *columns],
            *(list(row) for row, own in zip(rows, met, strict=True) if own),
        ]

    @property
    def colours(self) -> dict[str, str]:
        """Of the classes that the timelines show."""
        lines = (line for one in self._found["timelines"] for line in one["bouts"].values())
        codes = sorted({code for line in lines for _, _, code in line})
        return {self._found["classes"][code]: self._palette[code] for code in codes}

    def timelines(self) -> list[Panel]:
        return [
            Panel(one["recording"], _timeline(one, self._found, self._palette))
            for one in self._found["timelines"]
        ]


def events_in(run: Run) -> Events | None:
    return Events(run) if "events" in run.result else None


def _timeline(timeline: Timeline, found: EventSummary, palette: list[str]) -> figures.Chart:
    lines = {name: np.reshape(own, (-1, 3)) for name, own in timeline["bouts"].items()}
    origin, last = lines["model"][0, 0], lines["model"][-1, 1]
    unit, size = ("minutes", 60) if last - origin > 900 else ("seconds", 1)
    unit, size = (unit, size) if found["rate"] else ("rows", 1)
    axes = figures.new_axes(unit, "", (9.0, 1.5))
    for height, bouts in enumerate(lines.values()):
        for code in np.unique(bouts[:, 2]):
            starts, ends, _ = bouts[bouts[:, 2] == code].T
            spans = np.c_[starts - origin, ends - starts] / size
            axes.broken_barh(spans.tolist(), (height - 0.4, 0.8), color=palette[int(code)], lw=0)
    axes.set_yticks(range(len(lines)), [_LINES[name] for name in lines])
    axes.set(xlim=(0, (last - origin) / size), ylim=(len(lines) - 0.5, -0.5))
    axes.grid(False)
    return figures.Chart(axes, grows=True)
