"""From ridge regression's class scores to probabilities, by one factor."""

import torch
from torch import Tensor

from riemcl.training.ridge.problem import Problem

# Scores differ by 1 between a sure sample's class and the others.
_FACTORS = (1e-2, 1e2)
_UNVALIDATED = 2.0
_BISECTIONS = 24
# The squared z-score that chance often reaches, and that is taken off the evidence.
_LUCK = 3.0


def sharpness(held_out: Tensor, problem: Problem, trust: float = 1.0) -> float:
    """The factor on class scores under which their softmax is calibrated on held-out samples.

    Labels are softened by one sample's worth (Platt 1999), so that a few samples without an error
    do not make it certain, and by as much as their agreement with the scores could be chance.

    Args:
        held_out: (N, classes) scores, each from a fit that did not see its sample.
        problem: Its targets are one-hot.
        trust: From 0 to 1, how much of their agreement with the labels is not luck.
    """
    if not problem.members:
        return _UNVALIDATED
    count, classes = held_out.shape
    skill = problem.skill(held_out)
    evidence = count * (classes - 1) * skill / max(1 - skill, 1e-12)  # a squared z-score
    kept = trust * max(0.0, 1 - _LUCK / max(evidence, _LUCK)) * count / (count + 2)
    wanted = problem.weights @ ((kept * problem.targets + (1 - kept) / classes) * held_out).sum(1)
    low, high = _FACTORS
    for _ in range(_BISECTIONS):  # the likelihood is concave in the factor
        middle = (low * high) ** 0.5
        expected = problem.weights @ (torch.softmax(middle * held_out, 1) * held_out).sum(1)
        low, high = (middle, high) if expected < wanted else (low, middle)
    return low
