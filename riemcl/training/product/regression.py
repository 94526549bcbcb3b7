"""One ridge regression on several branches' vectors, with each branch's share chosen by validation."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from riemcl.config.schema import Robust, SelfTraining, Train
from riemcl.training.few_labels.self_training import self_trained
from riemcl.training.few_labels.wrong_labels import WrongLabels
from riemcl.training.invariance import Whitening
from riemcl.training.learner import Learner
from riemcl.training.product.vectors import BranchVectors, vectors_of
from riemcl.training.ridge import solving
from riemcl.training.ridge.mixing import (
    choose_penalty,
    held_out_of_kernel,
    kernel_shares,
    largest,
    skill_that_holds,
    towards_prior,
)
from riemcl.training.ridge.problem import Problem, Solution


@dataclass(frozen=True)
class Product:
    """A ridge regression on some branches' vectors of the labelled samples."""

    vectors: dict[str, BranchVectors]  # of the branches that have weight
    shares: dict[str, float]  # of those, adding up to 1
    penalty: float
    problem: Problem  # as it was solved: doubtful labels may have lost weight
    solution: Solution  # on their vectors side by side
    by_branch: dict[str, Tensor]  # every branch's own held-out outputs, on `Problem.selection`
    wrong_share: float = 0.0  # of the labels, where some seem to be wrong


@dataclass(frozen=True)
class _Choice:
    shares: dict[str, float]
    penalty: float
    dual: Solution
    by_branch: dict[str, Tensor]


def _choose(
    kernels: Mapping[str, Tensor], prior: np.ndarray, problem: Problem, settings: Train
) -> _Choice:
    singly = {name: held_out_of_kernel(kernel, problem) for name, kernel in kernels.items()}
    found = kernel_shares(torch.stack(list(singly.values())), problem)
    found = largest(towards_prior(found, prior, problem), settings.most_branches)
    shares = {name: float(share) for name, share in zip(kernels, found, strict=True) if share}
    kernel = torch.stack([share * kernels[name] for name, share in shares.items()]).sum(0)
    penalty = None if settings.penalty == "auto" else settings.penalty
    return _Choice(shares, *choose_penalty(kernel, problem, penalty), singly)


def fit_together(
    learners: Mapping[str, Learner],
    index: np.ndarray,
    problem: Problem,
    whitenings: Mapping[str, Whitening] | None = None,
    robust: Robust | None = None,
) -> Product:
    """On the samples `index`, which are the problem's. `robust` looks for wrong labels."""
    settings = next(iter(learners.values())).settings
    some, selected = problem.selected, index[problem.selection.cpu().numpy()]
    vectors = {
        name: vectors_of(one, selected, (whitenings or {}).get(name))
        for name, one in learners.items()
    }
    kernels = {name: solving.gram(own.values) for name, own in vectors.items()}
    prior = np.array([one.prior for one in learners.values()])
    choice = first = _choose(kernels, prior, some, settings)
    wrong = None
    if robust:
        trust = skill_that_holds(torch.stack(list(first.by_branch.values())), some)
        wrong = WrongLabels.found_in(first.dual.held_out, some, robust, trust)
    if wrong:
        some = wrong.discounted(first.dual.held_out, some)
        choice = _choose(kernels, prior, some, settings)
    shares = list(choice.shares.values())
    if len(some) == len(problem):
        vectors, problem = {name: vectors[name] for name in choice.shares}, some
        solution = solving.on_features(choice.dual, _blocks(vectors), shares)
    else:
        sizes = {name: vectors[name].values[0].nbytes for name in choice.shares}
        total = sum(sizes.values())
        vectors = {name: vectors[name].of(index, total - size) for name, size in sizes.items()}
        solution = solving.solve(_blocks(vectors), shares, problem, first.penalty)
        if wrong:
            problem = wrong.discounted(solution.held_out, problem)
            solution = solving.solve(_blocks(vectors), shares, problem, choice.penalty)
    wrong_share = wrong.share if wrong else 0.0
    return Product(
        vectors, choice.shares, choice.penalty, problem, solution, first.by_branch, wrong_share
    )


def _blocks(vectors: Mapping[str, BranchVectors]) -> list[Tensor]:
    return [own.values for own in vectors.values()]


def with_unlabelled(
    product: Product, known: np.ndarray, unlabelled: np.ndarray, settings: SelfTraining
) -> Product | None:
    """Self-trained on the first `unlabelled` samples. None where labels are plenty, or speak against it."""
    labelled, shares = len(product.problem), list(product.shares.values())
    if 2 * labelled > settings.samples:
        return None
    index = np.sort(unlabelled[: settings.samples - labelled])
    blocks = [torch.cat([own.values, own.of(index).values]) for own in product.vectors.values()]
    kernel = solving.mixed_gram(blocks, shares).double()
    sessions = next(iter(product.vectors.values())).learner.feed.domains_of(np.r_[known, index])
    dual = self_trained(kernel, product.problem, product.penalty, settings, sessions)
    if dual is None:
        return None
    return replace(product, solution=solving.on_features(dual, blocks, shares))
