from riemcl import HeadProblem, Solver


class Epochs(Solver):
    """Gradient steps on the head and, unless they are frozen, the encoders, as `train` schedules them."""

    by_epochs = shows_views = True

    def fit(self, problem: HeadProblem) -> None:
        problem.epochs()
