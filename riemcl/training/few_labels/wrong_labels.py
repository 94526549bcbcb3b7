"""Finds out whether some labels are wrong, and then weighs each by how likely it is to be right.

The model: a sample's true class follows the softmax of its held-out scores times a factor, and a
share of the labels is replaced by any other class. Hard samples lie near a boundary, which a small
factor explains. Only errors far from it need wrong labels, so clean data is left alone.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import torch
from torch import Tensor

from riemcl.training.ridge.problem import Problem

_SHARES = (0, 0.01, 0.02, 0.04, 0.07, 0.1, 0.15, 0.2, 0.25, 0.3, 0.4)
_FACTORS = tuple(10 ** (step / 8) for step in (-16, -8, -4, *range(17)))
# The log-likelihood by which wrong labels must beat none, and the least share worth a second fit.
_EVIDENCE, _LEAST_SHARE = 1.0, 0.03
# Keeping a wrong label costs far more than losing a right one.
_STRICTNESS = 3
_LEAST_TRUST = 1e-3


def _likelihoods(held_out: Tensor, problem: Problem) -> tuple[Tensor, Tensor]:
    """Of each label as a right and as a wrong one, (shares, factors, N)."""
    shares = held_out.new_tensor(_SHARES)[:, None, None]
    own = torch.stack(
        [(torch.softmax(factor * held_out, 1) * problem.targets).sum(1) for factor in _FACTORS]
    )
    right = ((1 - shares) * own).clamp_min(1e-12)
    return right, shares * (1 - own) / (held_out.shape[1] - 1)


@dataclass(frozen=True)
class WrongLabels:
    posterior: Tensor  # (shares, factors)

    @staticmethod
    def found_in(held_out: Tensor, problem: Problem) -> WrongLabels | None:
        """None where held-out scores (N, classes) give no sign of any."""
        if not (problem.has_classes and problem.members):
            return None
        right, wrong = _likelihoods(held_out, problem)
        weights = problem.weights
        # Unequal weights make for fewer samples' worth of evidence.
        evidence = (right + wrong).log() @ (weights * weights.sum() / weights.square().sum())
        found = WrongLabels(evidence.flatten().softmax(0).view_as(evidence))
        is_clear = evidence.max() - evidence[0].max() > _EVIDENCE
        return found if is_clear and found.share >= _LEAST_SHARE else None

    @property
    def share(self) -> float:
        return float(self.posterior.sum(1) @ self.posterior.new_tensor(_SHARES))

    def discounted(self, held_out: Tensor, problem: Problem) -> Problem:
        """The problem with doubtful labels made light. Each class keeps its weight."""
        right, wrong = _likelihoods(held_out, problem)
        trust = torch.tensordot(self.posterior, right / (right + wrong), 2)
        weights = problem.weights * (trust**_STRICTNESS + _LEAST_TRUST)
        lost = (problem.weights @ problem.targets) / (weights @ problem.targets).clamp_min(1e-300)
        return replace(problem, weights=weights * (problem.targets @ lost))
