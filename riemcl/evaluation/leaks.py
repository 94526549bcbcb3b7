"""What would let a test part into training: windows that overlap, and copies of a sample."""

import numpy as np

from riemcl.data.relatives import fewest_repeats, neighbours, overlapping
from riemcl.data.samples import Samples
from riemcl.errors import UserError, listing, warn


def apart_from(samples: Samples, these: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Those of `these` samples that share no time with one of the `others`."""
    if samples.sources is None or samples.spans is None:
        return these
    return these[~overlapping(samples.sources, samples.spans, these, others)]


def require_repeated_classes(known: Samples) -> None:
    """Of labelled windows without groups."""
    if known.sources is None or known.spans is None or known.has_numbers:
        return
    found = neighbours(known.sources, known.spans, known.labels)
    if found is None or len(np.unique(found)) > len(found) / 2:
        return
    if fewest_repeats(found, known.labels) < 2:
        raise UserError(
            "fewer than two classes were recorded in more than one stretch, so a test cannot tell a class "
            "from the time at which it was recorded. Record each class at least twice. `riemcl fit` "
            "needs no test, and protocol.ignore_groups=true tests within the stretches"
        )


def are_copies(first: np.ndarray, these: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Which of `these` samples have the values of one of the `others`.

    `first` gives, for every sample, the first with the same values.
    """
    return np.isin(first[these], first[others])


def warn_about_copies(samples: Samples, first: np.ndarray) -> None:
    copies = np.flatnonzero(first != np.arange(len(first)))
    named = (f"{samples.names[first[row]]} = {samples.names[row]}" for row in copies)
    warn(f"some samples are duplicates, and none is tested where its copy trains: {listing(named)}")
