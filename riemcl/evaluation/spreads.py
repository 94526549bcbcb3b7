"""Each method's scores over a run's folds, with intervals where the folds' spread cannot serve."""

import numpy as np
from scipy.special import ndtr, stdtrit

from riemcl.evaluation.predictions import Predictions
from riemcl.evaluation.results import Spread
from riemcl.evaluation.scores import SCORES, Score, scores_of
from riemcl.evaluation.tested import Tested

_FEWEST_DRAWS, _MOST_DRAWS, _MOST_WORK = 200, 1000, 2e7


def spread_of(score: Score, found: Predictions, tested: Tested) -> Spread:
    folds = [score.of(found[rows]) for rows in tested.by_fold]
    defined = [value for value in folds if value is not None]
    pooled = score.of(found) if tested.is_pooled else None
    return {
        "mean": float(np.mean(defined)) if pooled is None else pooled,
        "std": float(np.std(defined, ddof=1)) if len(defined) > 1 else 0.0,
        "folds": folds,
    }


def _weights(tested: Tested, rng: np.random.Generator) -> np.ndarray:
    """(draws, N) by Rubin's Bayesian bootstrap of the units, in which no draw lacks a class."""
    work = len(tested.rows) * max(tested.model.classes, 2)
    draws = int(np.clip(_MOST_WORK / work, _FEWEST_DRAWS, _MOST_DRAWS))
    return rng.exponential(size=(draws, tested.units.max() + 1))[:, tested.units]


def expanded_interval(draws: np.ndarray, units: int) -> list[float]:
    """Hesterberg's expanded percentile interval: the plain one is too narrow for few units."""
    tail = ndtr(np.sqrt((units + 1) / (units - 1)) * stdtrit(units - 1, 0.025))
    return np.quantile(draws, [tail, 1 - tail]).tolist()


def _add_intervals(
    spreads: dict[str, dict[str, Spread]], tested: Tested, rng: np.random.Generator
) -> None:
    weights, units = _weights(tested, rng), int(tested.units.max()) + 1

    def drawn(method: str, name: str) -> np.ndarray:
        found, score = tested.methods[method], SCORES[name]
        return np.mean([score.under(found[own], weights[:, own]) for own in tested.scored_parts], 0)

    for name in spreads["model"]:
        model = drawn("model", name)
        for method, scores in spreads.items():
            draws = model if method == "model" else drawn(method, name)
            if not np.isfinite(model + draws).all():
                continue
            if not np.allclose(draws, 1, rtol=0, atol=1e-12):
                scores[name]["interval"] = expanded_interval(draws, units)
            elif name == "accuracy":  # no draw can show an error, so Clopper and Pearson's bound
                scores[name]["interval"] = [0.025 ** (1 / units), 1.0]
            if method != "model":
                scores[name]["lead_interval"] = expanded_interval(model - draws, units)


def spreads_of(tested: Tested, rng: np.random.Generator) -> dict[str, dict[str, Spread]]:
    """By method and score. A score that is undefined on the model's predictions as a whole is left out."""
    varied = bool(np.ptp(tested.model.labels))
    names = [name for name in scores_of(tested.model) if varied or not SCORES[name].needs_variety]
    spreads = {
        method: {name: spread_of(SCORES[name], found, tested) for name in names}
        for method, found in tested.methods.items()
    }
    if (tested.is_pooled or tested.has_one_test_set) and tested.units.max() > 0:
        _add_intervals(spreads, tested, rng)
    return spreads
