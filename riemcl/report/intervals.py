"""The corrected resampled t interval of Nadeau and Bengio, "Inference for the generalization error", 2003."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

from riemcl.report.reading import Run

_CONFIDENCE = 0.95
_DECIMALS = 12  # equal differences of fractions can disagree in their last bits


@dataclass(frozen=True)
class Difference:
    """`interval` is None where the folds show no spread to estimate it from."""

    mean: float
    interval: tuple[float, float] | None
    folds: int

    @property
    def sign(self) -> int:
        """+1 or −1 where the interval leaves out zero, and otherwise 0."""
        return 0 if self.interval is None else (self.interval[0] > 0) - (self.interval[1] < 0)


def paired_difference(
    first: Sequence[float],
    second: Sequence[float],
    train_sizes: Sequence[int],
    test_sizes: Sequence[int],
) -> Difference:
    """mean(d) ± t(k−1) · sqrt((1/k + mean(test/train)) · var(d)), for the k folds' differences d."""
    differences = np.subtract(first, second)
    mean, folds = round(float(differences.mean()), _DECIMALS), len(differences)
    if round(float(np.ptp(differences)), _DECIMALS) == 0:
        return Difference(mean, None, folds)
    overlap = np.divide(test_sizes, train_sizes).mean()
    error = np.sqrt((1 / folds + overlap) * differences.var(ddof=1))
    reach = float(stdtrit(folds - 1, (1 + _CONFIDENCE) / 2) * error)
    return Difference(mean, (mean - reach, mean + reach), folds)


def model_minus(run: Run, other: Run, method: str, score: str) -> Difference:
    """The run's model against a method of `other`, which has the same folds."""
    train, test = ([fold[part] for fold in run.result["folds"]] for part in ("train", "test"))
    return paired_difference(
        run.scores["model"][score]["folds"], other.scores[method][score]["folds"], train, test
    )
