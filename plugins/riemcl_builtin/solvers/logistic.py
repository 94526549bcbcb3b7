from riemcl import HeadProblem, Solver


class Logistic(Solver):
    """Logistic regression to convergence, or least squares for a number, on equally weighted branches."""

    shows_views = validates = True

    def fit(self, problem: HeadProblem) -> None:
        problem.logistic()
