from riemcl import HeadProblem, Solver


class Ridge(Solver):
    """Ridge regression, whose held-out predictions weigh the branches and calibrate the probabilities."""

    validates = True
    uses = ("contrast", "self_training", "robust")

    def fit(self, problem: HeadProblem) -> None:
        problem.ridge()
