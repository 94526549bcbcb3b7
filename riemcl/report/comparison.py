"""What several runs share, and where they differ."""

from collections.abc import Iterator, Sequence
from typing import Any

from riemcl.report.intervals import Difference, model_minus
from riemcl.report.reading import Run, as_text


def mismatch(run: Run, reference: Run) -> str | None:
    """Why the two runs were not tested on the same folds, or None if they were."""
    if run.result["data"]["fingerprint"] != reference.result["data"]["fingerprint"]:
        return "different data"
    if not (run.scores and reference.scores):
        return None
    if run.config["protocol"] != reference.config["protocol"]:
        return "a different protocol"
    if run.config["seed"] != reference.config["seed"]:
        return "a different seed, which draws the folds"
    return None


def lead(run: Run, reference: Run, score: str) -> Difference | None:
    """The paired difference between two runs' models, where their folds pair up."""
    if run is reference or not run.scores or mismatch(run, reference):
        return None
    if score not in run.scores["model"]:
        return None
    return model_minus(run, reference, "model", score)


def _settings(section: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in section.items():
        if isinstance(value, dict) and value:
            yield from _settings(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


def differing_settings(runs: Sequence[Run]) -> dict[str, list[str]]:
    """Each dotted key on which the configs disagree, with every run's value."""
    configs = [dict(_settings(run.config)) for run in runs]
    absent = object()
    return {
        key: [as_text(config[key]) if key in config else "–" for config in configs]
        for key in sorted({key for config in configs for key in config})
        if any(config.get(key, absent) != configs[0].get(key, absent) for config in configs)
    }
