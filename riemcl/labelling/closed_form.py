"""Held-out predictions from ridge regression on frozen branches, which learns to distrust wrong labels."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from riemcl.labelling.features import kernel_of, mixed, shares_for
from riemcl.training.learner import Learner
from riemcl.training.product.vectors import vectors_of
from riemcl.training.ridge import solving
from riemcl.training.ridge.calibration import calibration
from riemcl.training.ridge.mixing import choose_penalty
from riemcl.training.ridge.problem import Problem, Solution

Solver = Callable[[Problem, float], Solution]

_PASSES = 3
# The penalty was chosen against the wrong labels, so less of it is needed once they hardly count.
_LIGHTER, _LIGHTEST = 4, 0.04
_LEAST_TRUST = 1e-3
# In units of the usual error: where a number counts half, and how far out it may lie from all others.
_HALF_TRUST, _FARTHEST = 2.5, 6.0
_MEDIAN_TO_SPREAD = 1.4826  # of a normal distribution


def usual_size(errors: np.ndarray) -> float:
    """A standard deviation that outliers do not move."""
    sizes = np.abs(errors)
    return float(_MEDIAN_TO_SPREAD * np.median(sizes) or sizes.mean() or 1.0)


def _tamed(problem: Problem) -> Problem:
    """With wild numbers clipped, since one lost decimal point would spoil every prediction."""
    if problem.has_classes:
        return problem
    middle = float(problem.targets.median())
    reach = _FARTHEST * usual_size(problem.targets.numpy() - middle)
    return replace(problem, targets=problem.targets.clamp(middle - reach, middle + reach))


def _answers(held_out: Tensor, problem: Problem) -> Tensor:
    if not problem.has_classes:
        return held_out
    factor, offsets = calibration(held_out, problem)
    return (factor * held_out + offsets).softmax(1)


def _trust(answers: Tensor, problem: Problem) -> Tensor:
    """(N,), from 0 to 1: how well each label agrees with what the others say."""
    if problem.has_classes:
        return (answers * problem.targets).sum(1) / answers.amax(1)
    errors = (answers - problem.targets)[:, 0]
    return 1 / (1 + (errors / (_HALF_TRUST * usual_size(errors.numpy()))).square())


def _distrusting(solve: Solver, problem: Problem, penalty: float) -> Tensor:
    answers = _answers(solve(problem, penalty).held_out, problem)
    lighter = max(penalty / _LIGHTER, _LIGHTEST) if problem.has_classes else penalty
    for _ in range(_PASSES):
        weights = problem.weights * _trust(answers, problem).clamp_min(_LEAST_TRUST)
        answers = _answers(solve(replace(problem, weights=weights), lighter).held_out, problem)
    return answers


def answers_from_kernels(kernels: Sequence[Tensor], problem: Problem) -> Tensor:
    """Held-out probabilities (N, classes), or targets (N, 1), from each branch's kernel (N, N)."""
    problem = _tamed(problem)
    kernel = mixed(kernels, shares_for(kernels, problem))
    return _distrusting(_on_kernel(kernel), problem, choose_penalty(kernel, problem)[0])


def _on_kernel(kernel: Tensor) -> Solver:
    return lambda problem, penalty: solving.solve_kernel(kernel, problem, penalty)


def _on_all_samples(parts: Sequence[tuple[Learner, float]], index: np.ndarray) -> Solver:
    if len(index) <= solving.MOST_KERNEL_SAMPLES:
        kernel = sum(share * kernel_of(learner, index) for learner, share in parts)
        return _on_kernel(torch.as_tensor(kernel))
    some = index[np.linspace(0, len(index) - 1, solving.MOST_KERNEL_SAMPLES // 4).astype(int)]
    maps = [vectors_of(learner, some) for learner, _ in parts]
    size = sum(own.values[0].nbytes for own in maps)
    blocks = [own.of(index, size - own.values[0].nbytes).values.cpu() for own in maps]
    shares = [share for _, share in parts]
    return lambda problem, penalty: solving.solve(blocks, shares, problem, penalty)


@torch.no_grad()
def answers_from_branches(
    learners: Sequence[Learner], index: np.ndarray, problem: Problem
) -> Tensor:
    """As `answers_from_kernels`, for any number of the branches' samples `index`."""
    kernels = [kernel_of(learner, index[problem.selection.numpy()]) for learner in learners]
    if len(problem.selection) == len(problem):
        return answers_from_kernels(kernels, problem)
    problem = _tamed(problem)
    shares = shares_for(kernels, problem.selected)
    penalty, _ = choose_penalty(mixed(kernels, shares), problem.selected)
    parts = [(learner, share) for learner, share in zip(learners, shares, strict=True) if share]
    return _distrusting(_on_all_samples(parts, index), problem, penalty)
