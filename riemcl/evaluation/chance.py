"""What guessing scores, and whether the model is reliably above that."""

import numpy as np
from scipy.special import stdtr

from riemcl.data.relatives import stretches
from riemcl.evaluation.predictions import Predictions
from riemcl.evaluation.results import Chance
from riemcl.evaluation.scores import SCORES, sums_by
from riemcl.evaluation.spreads import spread_of
from riemcl.evaluation.tested import Tested

_LARGEST_P = 0.025
_MANY_PIECES = 5000


def _levels(tested: Tested, names: list[str]) -> dict[str, float]:
    labels = tested.model.labels
    if not tested.model.classes:
        guessed = Predictions(labels, tested.training_means)
        return {name: spread_of(SCORES[name], guessed, tested)["mean"] for name in names}
    commonest = [np.bincount(labels[rows]).max() / len(rows) for rows in tested.scored_parts]
    even = 1 / len(np.unique(labels))
    levels = {"accuracy": float(np.mean(commonest)), "roc_auc": 0.5, "kappa": 0.0}
    return {name: levels.get(name, even) for name in names}


def _codes(*columns: np.ndarray) -> np.ndarray:
    """Numbers the distinct combinations."""
    each = [np.unique(column, return_inverse=True)[1] for column in columns]
    return np.unique(np.stack(each, 1), axis=0, return_inverse=True)[1].ravel()


def _exchangeable(tested: Tested) -> tuple[np.ndarray, np.ndarray]:
    """Each test's piece, whose label moves as one, and its stratum, inside which pieces trade labels.

    Groups of one label trade with each other. In the other groups, samples trade, or unbroken
    stretches of windows with one label.
    """
    samples, labels = tested.samples, tested.model.labels
    rows, first, pieces = np.unique(tested.rows, return_index=True, return_inverse=True)
    if samples.sources is not None and samples.spans is not None:
        pieces = stretches(samples.sources[rows], samples.spans[rows], labels[first])[pieces]
    strata = _codes(tested.groups, tested.within)
    kinds = np.unique(np.stack([strata, labels], 1), axis=0)[:, 0]
    has_one_label = np.bincount(kinds)[strata] == 1
    return _codes(strata, np.where(has_one_label, -1, pieces)), np.where(has_one_label, -1, strata)


def _widening(tested: Tested) -> float:
    """Where samples both train and test, each pair of them counts twice, which can double the variance."""
    shares_samples = len(np.unique(tested.within)) < len(tested.by_fold)
    return np.sqrt(2) if shares_samples and not tested.has_one_test_set else 1.0


def _shuffling_test(tested: Tested, rng: np.random.Generator) -> tuple[float, float]:
    """The share of shuffled labels on which the predictions reach their balanced accuracy.

    The second number is that share for perfect predictions.
    """
    found, (pieces, strata) = tested.model, _exchangeable(tested)
    _, first, sizes = np.unique(pieces, return_index=True, return_counts=True)
    order, draws = strata[first].argsort(), 1999 if len(first) < _MANY_PIECES else 199
    labels, each = found.labels[first], np.arange(len(first))
    answered = np.zeros((len(first), found.classes))
    np.add.at(answered, (pieces, found.predicted), 1)

    def balanced_accuracies(given: np.ndarray) -> np.ndarray:
        right = (answered[each, given], sizes * (given == labels))
        totals = np.bincount(given, sizes)
        return np.array(
            [np.bincount(given, own)[totals > 0] / totals[totals > 0] for own in right]
        ).mean(1)

    shuffled = np.empty((draws, 2))
    for draw in range(draws):
        given = np.empty_like(labels)
        given[order] = labels[(strata[first] + rng.random(len(first))).argsort()]
        shuffled[draw] = balanced_accuracies(given)
    centre = shuffled.mean(0)
    reached = _widening(tested) * (shuffled - centre) >= balanced_accuracies(labels) - centre - 1e-9
    own, perfect = (1 + reached.sum(0)) / (1 + draws)
    return float(own), float(perfect)


def _error_test(tested: Tested) -> tuple[float, float]:
    """A one-sided t test, over the units, that the squared error is below the training mean's."""
    labels, count = tested.model.labels, int(tested.units.max()) + 1
    gains = np.square(labels - tested.training_means) - np.square(labels - tested.model.predicted)
    by_unit = sums_by(tested.units, count, gains[None])[0]
    if count < 3:
        return 1.0, 1.0
    error = _widening(tested) * by_unit.std(ddof=1) / np.sqrt(count)
    return float(stdtr(count - 1, -by_unit.mean() / max(error, 1e-300))), 0.0


def chance_of(tested: Tested, means: dict[str, float], rng: np.random.Generator) -> Chance:
    """`means` has the model's scores."""
    levels = _levels(tested, list(means))
    name = "balanced_accuracy" if tested.model.classes else "mae"
    p, least = _shuffling_test(tested, rng) if tested.model.classes else _error_test(tested)
    better = SCORES[name].direction * (means[name] - levels[name]) > 0
    return {
        "scores": levels,
        "p": p,
        "above": bool(better and p <= _LARGEST_P),
        "testable": least <= _LARGEST_P,
    }
