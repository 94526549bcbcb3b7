"""Fits one linear head on a product of frozen branches, each weighted by validation.

The head is ridge regression on the classes' indicators, since that has its held-out predictions in
closed form. They choose the branches' weights, the penalty and the probabilities' calibration.
Classes weigh alike in the fit. Their frequencies enter last, as an offset for each.
"""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from riemcl.data.task import WILDEST, Targets
from riemcl.errors import listing, warn
from riemcl.job import Job
from riemcl.training.few_labels.contrast import Contrast, contrast, labels_are_few
from riemcl.training.few_labels.wrong_labels import without_far_numbers
from riemcl.training.learner import Learner
from riemcl.training.product.regression import Product, fit_together, with_unlabelled
from riemcl.training.product.vectors import refitted_without, vectors_of
from riemcl.training.ridge import solving
from riemcl.training.ridge.calibration import calibration
from riemcl.training.ridge.mixing import skill_that_holds, stacking_weights
from riemcl.training.ridge.problem import Problem, Weighing, problem_of
from riemcl.training.supervised import HeadFit, LabelUse

_REFITS = 4
# A branch that was fitted to the labels must cut the error by this over N: twice its standard error.
_SIGNIFICANT = 4.0
_WORTH = 0.01  # and by this share in any case
# Up to this many labels, wrong ones among them make views worth a second pass over the samples.
_MOST_DOUBTED = 1200
# Far numbers are real if held-out predictions explain this share of their distance from the rest.
_EXPLAINED = 0.25


def _without_slips(learners: Mapping[str, Learner], targets: Targets, problem: Problem) -> Problem:
    """Without the numbers that lie far from all others, unless the recordings bear them out."""
    robust = next(iter(learners.values())).settings.robust
    tame = without_far_numbers(problem, robust.reach) if robust else problem
    far = (tame.targets != problem.targets)[:, 0]
    if not far.any():
        return problem
    plain = replace(problem, targets=without_far_numbers(problem, WILDEST).targets)
    missed = fit_together(learners, targets.labelled, plain).solution.held_out - plain.targets
    if (
        missed[far].square().sum()
        < (1 - _EXPLAINED) * (plain.targets - tame.mean)[far].square().sum()
    ):
        return problem
    slips = next(iter(learners.values())).feed.samples[targets.labelled[far.cpu().numpy()]]
    named = (
        f"{label:g} (sample {name})" for label, name in zip(slips.labels, slips.names, strict=True)
    )
    warn(
        f"left out targets that lie far from all others, on recordings that do not: {listing(named)}. "
        "train.robust=false keeps them"
    )
    return tame


def _fit_apart(name: str, learner: Learner, targets: Targets, problem: Problem) -> Product:
    """For a descriptor that saw the labels: each fold is predicted by one that did not see its own."""
    index, merged = targets.labelled, problem.with_fewer_folds(_REFITS)
    product = fit_together({name: learner}, index, merged)
    held_out = product.solution.held_out.clone()
    for rows in merged.members:
        blind = refitted_without(learner, targets, index[rows.cpu().numpy()])
        split = replace(merged, folds=(merged.folds == merged.folds[rows[0]]).long())
        block = vectors_of(blind, index).values
        held_out[rows] = solving.solve([block], [1.0], split, product.penalty).held_out[rows]
    solution = replace(product.solution, held_out=held_out)
    return replace(product, solution=solution, by_branch={name: held_out[problem.selection]})


def _fit_on_all_samples(
    learners: Mapping[str, Learner], targets: Targets, problem: Problem, job: Job
) -> tuple[Product, LabelUse]:
    """With all that the config asks for against few or wrong labels."""
    settings = next(iter(learners.values())).settings
    index, are_few = targets.labelled, labels_are_few(targets)
    views = contrast(learners, targets) if are_few else Contrast()
    product = fit_together(learners, index, problem, views.whitenings, settings.robust)
    if product.wrong_share and not are_few and len(index) <= _MOST_DOUBTED:
        views = contrast(learners, targets)
        if views.views:
            steadier = fit_together(learners, index, product.problem, views.whitenings)
            product = replace(
                steadier, by_branch=product.by_branch, wrong_share=product.wrong_share
            )
    learnt = LabelUse()
    if views.views:
        learnt["views"] = views.views
    if product.wrong_share:
        learnt["wrong_share"] = product.wrong_share
    unlabelled = np.setdiff1d(np.arange(len(targets.values)), index)
    if settings.self_training and problem.has_classes and len(unlabelled):
        taught = with_unlabelled(
            product, index, job.rng("self-training").permutation(unlabelled), settings.self_training
        )
        learnt["self_trained"] = taught is not None
        product = taught or product
    return product, learnt


def _factors(held_out: Tensor, problem: Problem) -> np.ndarray:
    """How much of each product's outputs (P, N, outputs) to add up. The first is the default."""
    default = np.eye(len(held_out))[0]
    if len(held_out) == 1 or not problem.members:
        return default
    factors = stacking_weights(held_out, problem)
    error = 1 - problem.skill(problem.mixed(held_out, factors))
    enough = (1 - problem.skill(held_out[0])) * (1 - max(_SIGNIFICANT / len(problem), _WORTH))
    return factors if error < enough else default


def _assign(product: Product, factor: float, bias: Tensor) -> None:
    """Adds a multiple of the product's outputs, with this bias in place of its own, to its heads."""
    widths = [own.values.shape[1] for own in product.vectors.values()]
    weights = product.solution.weight.split(widths, 1)
    for own, weight in zip(product.vectors.values(), weights, strict=True):
        own.add_to_head(factor * weight, bias / len(widths))


@torch.no_grad()
def fit_product(
    learners: Mapping[str, Learner], targets: Targets, job: Job, weighing: Weighing
) -> HeadFit:
    """Fits each learner's new head, so that their outputs add up to the model's."""
    feed = next(iter(learners.values())).feed
    problem = replace(problem_of(targets, feed.samples, job, feed.device), weighing=weighing)
    apart = {k: one for k, one in learners.items() if one.feed.preprocessing.uses_labels}
    together = {name: one for name, one in learners.items() if name not in apart}
    products, learnt = [], LabelUse()
    if together:
        problem = _without_slips(together, targets, problem)
        product, learnt = _fit_on_all_samples(together, targets, problem, job)
        products.append(product)
    products += [_fit_apart(name, one, targets, problem) for name, one in apart.items()]

    each = torch.stack([product.solution.held_out for product in products])
    factors = _factors(each, problem)
    held_out = problem.mixed(each, factors)
    singly = {name: own for product in products for name, own in product.by_branch.items()}
    scale, offsets = 1.0, torch.zeros_like(problem.mean)
    if problem.has_classes:
        trust = skill_that_holds(torch.stack(list(singly.values())), problem.selected)
        scale, offsets = calibration(held_out, problem, trust)
        offsets += offsets.new_tensor(np.log(targets.class_shares()))

    weights = dict.fromkeys(learners, 0.0)
    for product, factor in zip(products, factors.tolist(), strict=True):
        if factor:
            part = factor / float(factors.sum())
            bias = factor * (product.solution.bias - problem.mean) + part * problem.mean
            _assign(product, scale * factor, scale * bias + part * offsets)
            weights |= {name: part * share for name, share in product.shares.items()}
    if not problem.members:
        return HeadFit(weights=weights, label_use=learnt)
    scores = {name: problem.selected.score(own) for name, own in singly.items()}
    return HeadFit(
        validation_error=problem.loss(held_out),
        weights=weights,
        scores=scores,
        label_use=learnt,
        held_out=scale * held_out + offsets,
        vectors={
            k: own.raw for one in products for k, own in one.vectors.items() if not own.whiten
        },
    )
