"""How a run's scores came about, in the words that the terminal and the report share."""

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
