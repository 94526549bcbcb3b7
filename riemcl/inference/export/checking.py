"""Runs an exported graph in onnxruntime beside the model, on windows that strain it."""

import statistics
import time
from collections.abc import Callable
from functools import partial

import numpy as np
import onnxruntime

from riemcl.data.recordings import laid_out
from riemcl.errors import UserError
from riemcl.model.parts import ModelParts, main_branch
from riemcl.model.prepared import TOLERANCE, unit_of_answers

_OF_A_KIND = 3
_QUIET, _LOUD = 1e-3, 1e3
# Where rounding the input moves the model's own answer, the file may differ by this many times as much.
_ROUNDING_ROOM = 30
_TIMED_SECONDS = 0.1


def _standard_signals(length: int, channels: int) -> dict[str, np.ndarray]:
    """(count, T, C) for each kind."""
    random = np.random.default_rng(0)

    def noise() -> np.ndarray:
        return random.standard_normal((_OF_A_KIND, length, channels))

    walks = noise().cumsum(1)
    with_flat = noise()
    with_flat[..., 0] *= channels == 1
    return {
        "noisy": noise(),
        "smooth": (walks - walks.mean(1, keepdims=True)) * (6 / length) ** 0.5,
        "quiet": noise() * _QUIET,
        "loud": noise() * _LOUD,
        "nearly singular": noise()[..., :1] + 1e-4 * noise(),
        "partly flat": with_flat,
    }


def trial_windows(model: ModelParts, length: int) -> dict[str, np.ndarray]:
    """Windows of several kinds in float32, at the training data's scale and in the model's layout."""
    if model.layout == "frames":
        frames = np.random.default_rng(0).random((_OF_A_KIND, length, *model.shape), np.float32)
        return {"noisy": frames}
    is_matrix, own = model.layout == "spd", model.conditioning
    magnitude = main_branch(model).preprocessing.magnitude ** (0.5 if is_matrix else 1)
    level, spread = (own.level.numpy().real, own.spread.numpy()) if own else (0, magnitude)
    windows = {}
    for kind, z in _standard_signals(length * (4 if is_matrix else 1), model.shape[0]).items():
        x = z * spread
        if not is_matrix:
            windows[kind] = np.stack([laid_out(one, model.layout) for one in x + level])
        elif kind != "partly flat" or own:
            windows[kind] = x.mT @ x / x.shape[1]
    return {kind: x.astype(np.float32, order="C") for kind, x in windows.items()}


def _session(content: bytes) -> Callable[[np.ndarray], np.ndarray]:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    session = onnxruntime.InferenceSession(content, options, ["CPUExecutionProvider"])
    name = session.get_inputs()[0].name
    return lambda x: session.run(None, {name: x})[0]


def _seconds(work: Callable[[], object]) -> float:
    times: list[float] = []
    while len(times) < 3 or (sum(times) < _TIMED_SECONDS and len(times) < 30):
        began = time.perf_counter()
        work()
        times.append(time.perf_counter() - began)
    return statistics.median(times)


def checked(
    model: ModelParts,
    content: bytes,
    windows: dict[str, np.ndarray],
    answer: Callable[[np.ndarray], np.ndarray],
) -> tuple[float, float]:
    """The largest difference from the model's `answer`, and the seconds that one window takes."""
    kinds = np.repeat(list(windows), _OF_A_KIND)
    X = np.concatenate(list(windows.values()))
    try:
        run = _session(content)
        found = run(X)
    except Exception as error:  # onnxruntime's errors have no class in common
        raise UserError(f"onnxruntime cannot run this model's graph: {error}") from error
    expected = answer(X)
    unit = unit_of_answers(model)

    def distance(answers: np.ndarray) -> np.ndarray:
        return np.abs(answers - expected).reshape(len(X), -1).max(1) / unit

    differences = distance(found)
    # The file need not answer where the model itself cannot, but the first kind must show something.
    differences[np.isnan(distance(expected)) & (kinds != kinds[0])] = 0
    if not (differences <= TOLERANCE).all():
        rounding = np.random.default_rng(0).standard_normal(X.shape) * np.finfo(np.float32).eps
        rounding = (rounding + rounding.mT) / 2 if model.layout == "spd" else rounding
        own = distance(answer(X * (1 + rounding))).reshape(-1, _OF_A_KIND).max(1).repeat(_OF_A_KIND)
        if len(
            wrong := np.flatnonzero(~(differences <= np.maximum(TOLERANCE, _ROUNDING_ROOM * own)))
        ):
            raise UserError(
                f"the graph differs from the model by {differences[wrong[0]]:.2g} on a "
                f"{kinds[wrong[0]]} window, so no file was written"
            )
    return float(differences.max()), _seconds(partial(run, X[:1]))
