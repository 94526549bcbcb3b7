"""Labels as users give them, brought to whole numbers, texts, or numbers to regress."""

from typing import Any

import numpy as np

from riemcl.errors import UserError

# No label, among whole numbers of which −1 is a class.
NO_CLASS = np.iinfo(np.int64).min
# What pandas makes of an empty cell among texts.
_EMPTY_CELLS = ("nan", "NaN", "<NA>")


def as_classes(labels: np.ndarray) -> np.ndarray:
    """Whole numbers with `NO_CLASS` for an empty label, or texts with "". A −1 stays as it is."""
    if labels.dtype.kind == "O":
        is_empty = np.array([one is None or str(one) in _EMPTY_CELLS for one in labels], bool)
        known = as_classes(np.array(labels[~is_empty].tolist()))
        labels = np.full(len(labels), "" if known.dtype.kind == "U" else NO_CLASS, known.dtype)
        labels[~is_empty] = known
        return labels
    if labels.dtype.kind == "f":
        whole = np.nan_to_num(labels)
        if (whole != whole.round()).any():
            raise UserError(
                "labels must be whole numbers or text, but some are continuous: to predict them, set task=regression"
            )
        return np.where(np.isnan(labels), NO_CLASS, whole.astype(np.int64))
    if labels.dtype.kind in "iub":
        return labels.astype(np.int64)
    texts = labels.astype(str)
    return np.where(np.isin(texts, _EMPTY_CELLS), "", texts)


def as_numbers(labels: np.ndarray, names: np.ndarray) -> np.ndarray:
    """With NaN for an empty label."""
    numbers = np.empty(len(names))
    label: Any
    for row, label in enumerate(labels.tolist()):
        try:
            numbers[row] = np.nan if str(label) in ("None", "", *_EMPTY_CELLS) else float(label)
        except (TypeError, ValueError):
            numbers[row] = np.inf
        if np.isinf(numbers[row]):
            raise UserError(
                f"task is regression, but sample {names[row]} has the label {label!r:.40}"
            )
    return numbers
