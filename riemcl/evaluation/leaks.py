"""What would let a test part into training: windows that overlap, and copies of a sample."""

import numpy as np

from riemcl.data.relatives import overlapping
from riemcl.data.samples import Samples
from riemcl.errors import listing, warn


def apart_from(samples: Samples, these: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Those of `these` samples that share no time with one of the `others`."""
    if samples.sources is None or samples.spans is None:
        return these
    return these[~overlapping(samples.sources, samples.spans, these, others)]


def copies_across(first: np.ndarray, train: np.ndarray, test: np.ndarray) -> dict[int, int]:
    """The test samples that are copies of a training sample, each with that one.

    `first` gives, for every sample, the first with the same values.
    """
    trained = dict(zip(first[train].tolist(), train.tolist(), strict=True))
    return {int(row): trained[first[row]] for row in test if first[row] in trained}


def warn_about_copies(samples: Samples, copies: dict[int, int]) -> None:
    pairs = sorted({(min(pair), max(pair)) for pair in copies.items()})
    named = (f"{samples.names[one]} = {samples.names[other]}" for one, other in pairs)
    if pairs:
        warn(
            f"{len(copies)} test sample(s) are duplicates of training samples, so the scores are too high: "
            f"{listing(named)}. Remove the copies, or give them one group"
        )
