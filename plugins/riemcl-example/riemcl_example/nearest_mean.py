import torch

import riemcl


class NearestMean(riemcl.Solver):
    """The class of the nearest mean, with each branch's distances in units of its own spread."""

    def fit(self, problem: riemcl.HeadProblem) -> None:
        if problem.outputs == 1:
            raise riemcl.UserError("nearest_mean needs classes")
        for branch in problem.branches:
            vectors = problem.vectors(branch)
            members = torch.eye(problem.outputs)[problem.labels].to(vectors)
            means = members.T @ vectors / members.sum(0)[:, None].clamp_min(1)
            spread = (vectors - members @ means).square().sum(1).mean().clamp_min(1e-9)
            problem.add(branch, means / spread, -means.square().sum(1) / (2 * spread))
