"""Under `recenter: auto`, lets validation decide whether each domain moves to its own mean."""

from collections.abc import Mapping
from copy import deepcopy
from dataclasses import replace

import numpy as np
import torch

from riemcl.data.feed import Feed
from riemcl.data.samples import Samples
from riemcl.data.task import Targets
from riemcl.job import Job
from riemcl.model.branch import Branch
from riemcl.model.encoding import calibrate, read_all
from riemcl.plugins.kinds import Spec
from riemcl.training.ridge import solving
from riemcl.training.ridge.mixing import held_out_of_kernel, stacking_weights
from riemcl.training.ridge.problem import Problem, problem_of

_FEWEST_IN_A_DOMAIN = 8
_MOST_SAMPLES = 600
# Such a model must be told every sample's domain, so it has to earn that: by this share of the
# error, and by more than chance, which is about the second number over N.
_LEAST_GAIN, _SIGNIFICANT = 0.02, 2.0


def recentres_itself(encoder: Spec) -> bool:
    """Whether the encoder can take over recentring, which it does block by block."""
    return encoder["name"] == "tangent"


def _could_help(samples: Samples, targets: Targets) -> bool:
    _, domain, counts = np.unique(samples.domains, return_inverse=True, return_counts=True)
    if len(counts) < 2 or np.median(counts) < _FEWEST_IN_A_DOMAIN:
        return False
    # Where a domain has one label, such as a patient's diagnosis, its mean is the signal.
    known = targets.labelled
    pairs = np.unique(np.stack([domain[known], targets.values[known]]), axis=1)
    return pairs.shape[1] > len(np.unique(domain[known]))


def _per_domain(branch: Branch, feed: Feed) -> Branch:
    encoder = deepcopy(branch.encoder)
    encoder.per_domain = True
    calibrate(encoder, feed)
    return replace(branch, encoder=encoder, encoder_spec=branch.encoder_spec | {"recenter": True})


def _error(
    branches: Mapping[str, Branch], feeds: Mapping[str, Feed], index: np.ndarray, problem: Problem
) -> float:
    """Of the best combination of the branches' held-out predictions."""
    outputs = []
    for name, branch in branches.items():
        features = read_all(branch.encoder, feeds[name], index, lambda encoding: encoding.features)
        solving.standardize_(features)
        outputs.append(held_out_of_kernel(solving.gram(features), problem))
    held_out = torch.stack(outputs)
    return problem.error(problem.mixed(held_out, stacking_weights(held_out, problem)))


def with_recentring_chosen(
    branches: dict[str, Branch], feeds: Mapping[str, Feed], targets: Targets, job: Job
) -> dict[str, Branch]:
    """The branches as they are or, where held-out labels favour it, with every domain at its own mean."""
    feed = next(iter(feeds.values()))
    pooled = {
        name: branch
        for name, branch in branches.items()
        if recentres_itself(branch.encoder_spec) and not branch.encoder.per_domain
    }
    judges = {name: one for name, one in pooled.items() if not one.preprocessing.uses_labels}
    if not judges or not _could_help(feed.samples, targets):
        return branches
    whole = problem_of(targets, feed.samples, job, feed.device)
    rows = whole.some_rows(_MOST_SAMPLES)
    problem, index = whole.on(rows), targets.labelled[rows.cpu().numpy()]
    if not problem.members:
        return branches
    recentred = {name: _per_domain(branch, feeds[name]) for name, branch in pooled.items()}
    before = _error(judges, feeds, index, problem)
    after = _error({name: recentred[name] for name in judges}, feeds, index, problem)
    needed = max(_LEAST_GAIN, _SIGNIFICANT / len(problem))
    return branches | recentred if after < before * (1 - needed) else branches
