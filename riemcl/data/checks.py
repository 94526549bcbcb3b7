"""What can be wrong with one recording."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from riemcl.errors import UserError, listing, warn
from riemcl.interfaces.dataset import Layout
from riemcl.limits import MAX_MATRIX_SIZE

_AXES = {
    "spd": "(n, n)",
    "channels_time": "(C, T)",
    "time_channels": "(T, C)",
    "frames": "(T, H, W)",
}
# Of the matrix's norm: what single precision, or six printed digits, can leave behind.
_ROUNDING = 1e-5


@dataclass(frozen=True)
class Facts:
    shape: tuple[int, ...]
    length: int
    magnitude: float = 0.0
    fault: str = ""
    flat_channels: tuple[int, ...] = ()


def time_first(recording: np.ndarray, layout: Layout) -> np.ndarray:
    values = np.asarray(recording)
    if layout == "frames" and values.dtype in (np.uint8, np.uint16):
        return values / np.iinfo(values.dtype).max
    values = values.T if layout == "channels_time" else values
    return np.array(values, dtype=complex if values.dtype.kind == "c" else float, order="C")


def _matrix_fault(X: np.ndarray) -> str:
    if not X.any():
        return "is all zeros"
    X = X / np.abs(X).max()
    slack = _ROUNDING * np.linalg.norm(X)
    if np.abs(X - X.T).max() > slack:
        return "is not symmetric"
    try:
        np.linalg.cholesky(X + slack * np.eye(len(X)))
    except np.linalg.LinAlgError:
        return "has a negative eigenvalue beyond rounding"
    return ""


def inspect(recording: np.ndarray, layout: Layout, name: str) -> Facts:
    recording = np.asarray(recording)
    shape = recording.shape
    fits = len(shape) == 3 or shape[3:] == (3,) if layout == "frames" else len(shape) == 2
    if not fits or 0 in shape or (layout == "spd" and shape[0] != shape[1]):
        raise UserError(
            f"sample {name} has shape {shape}, but the layout {layout} needs {_AXES[layout]}"
        )
    if recording.dtype.kind not in ("biuf" if layout in ("spd", "frames") else "biufc"):
        raise UserError(f"sample {name} holds {recording.dtype} values, but needs real numbers")
    length, *rest = shape[::-1] if layout == "channels_time" else shape
    if layout != "frames" and rest[0] > MAX_MATRIX_SIZE:
        raise UserError(
            f"sample {name} has {rest[0]} channels under {layout}; the limit is {MAX_MATRIX_SIZE}"
        )
    x = time_first(recording, layout)
    if not np.isfinite(x).all():
        return Facts(tuple(rest), length, fault="holds NaN or inf")
    if layout == "spd":
        return Facts(tuple(rest), length, float(x.trace()) / length, _matrix_fault(x))
    if layout == "frames":
        # One image, or one repeated, still has texture to describe.
        constant = x.min() == x.max()
        return Facts(tuple(rest), length, float(x.std()), "is constant" if constant else "")
    flat = (x == x[0]).all(0)
    if flat.all():
        return Facts(tuple(rest), length, fault="is constant")
    return Facts(
        tuple(rest), length, float(x.var(0).mean() ** 0.5), "", tuple(np.flatnonzero(flat).tolist())
    )


def warn_about_axes(layout: Layout, channels: int, longest: int) -> None:
    """`time_channels` is never a guess, and a set of a few long feature vectors is common under it."""
    if layout == "channels_time":
        other, odd = "time_channels", channels >= max(2 * longest, 16)
    else:
        other, odd = "channels_time", channels >= max(2 * longest, 16) and longest < 10
    if odd:
        warn(
            f"the axes look swapped: {layout} gives {channels} channels and {longest} time points. "
            f"If it is the other way round, set data.layout={other}"
        )


def warn_about_flat_channels(facts: Sequence[Facts], names: Sequence[str] | None) -> None:
    counts = Counter(channel for fact in facts for channel in fact.flat_channels)
    if counts:
        flat = [
            f"channel {names[c] if names else c} in {count} sample(s)"
            for c, count in sorted(counts.items())
        ]
        warn(f"flat channels carry nothing but the ridge: {listing(flat)}")
