"""A run's scores and how they came about, in the words that the terminal, the page and a paper share."""

from riemcl.evaluation.scores import SCORES
from riemcl.report.reading import Run


def how_scored(run: Run) -> str:
    folds = len(run.result["folds"])
    if run.is_pooled:
        lack = "test a single number" if run.is_regression else "lack a class"
        how = f"the predictions of {folds} folds are pooled, since some {lack}"
    else:
        how = f"mean ± standard deviation over {folds} folds" if folds > 1 else "on one split"
    sentences = [f"{how[0].upper()}{how[1:]}." if run.is_regression else f"In %: {how}."]
    if run.has_intervals:
        units = "groups" if len(run.result.get("by_group", {})) > 1 else "samples"
        sentences.append(f"The 95% intervals resample the tested {units}.")
    if run.models_apart:
        sentences.append(f"Each {run.config['protocol']['within']} had its own model.")
    if run.is_unbalanced:
        sentences.append(f"The classes are unbalanced, so judge by {run.main.title}, not accuracy.")
    return " ".join(sentences)


def score_rows(run: Run) -> list[list[str]]:
    """The headings, then each method's scores."""
    shown = {name: SCORES[name] for name in run.scores["model"]}
    has_spread = len(run.result["folds"]) > 1 and not run.is_pooled
    rows = []
    for method, own in run.scores.items():
        cells = [
            score.text(own[name]["mean"]) + f" ± {score.text(own[name]['std'])}" * has_spread
            if name in own
            else "–"
            for name, score in shown.items()
        ]
        rows.append([run.label(method), *cells])
        if method == "model" and run.has_intervals:
            ends = (map(score.text, own[name].get("interval", ())) for name, score in shown.items())
            rows.append(["  95%", *map(" to ".join, ends)])
    if run.shows_chance_level:
        rows.append(["chance level", *(one.text(run.chance.get(n)) for n, one in shown.items())])
    return [["", *(score.title for score in shown.values())], *rows]
