"""What a run's scores support, in plain sentences."""

from dataclasses import dataclass

from riemcl.report.intervals import Difference, model_minus
from riemcl.report.reading import Run

_KEYS_THAT_CHANGE_WHAT_TRAINS = {"pretrain", "encoder.from", "train", "train.freeze_encoder"}


@dataclass(frozen=True)
class Verdict:
    headline: str
    detail: str
    sign: int = 0


def points(fraction: float) -> str:
    return f"{round(100 * fraction, 1) + 0.0:+.1f}".replace(
        "-", "−"
    )  # adding 0.0 turns −0.0 into 0.0


def _against(run: Run, baseline: str) -> tuple[Difference, str]:
    difference = model_minus(run, run, baseline, run.main_score)
    size, score = f"{abs(100 * difference.mean):.1f}", run.main_score.replace("_", " ")
    gap = (
        "level with"
        if size == "0.0"
        else f"{size} points {'above' if difference.mean > 0 else 'below'}"
    )
    sentence = f"The model’s {score} is {gap} the {baseline} baseline’s"
    if difference.interval is None:
        cause = (
            "One fold gives"
            if difference.folds == 1
            else "It is the same in every fold, which gives"
        )
        return difference, f"{sentence}. {cause} no interval, so this may be chance."
    low, high = map(points, difference.interval)
    scope = ", over draws on one test set" if run.repeats_one_split else ""
    return difference, f"{sentence} (95% interval {low} to {high}{scope})."


def _effect(run: Run, cause: str, baseline: str, caveat: str = "") -> Verdict:
    difference, detail = _against(run, baseline)
    if difference.sign:
        headline = f"{cause} {'helped' if difference.sign > 0 else 'hurt'}."
    elif difference.mean > 0:
        headline = f"{cause} may have helped, but this run does not settle it."
    else:
        headline = f"{cause} showed no gain."
    return Verdict(headline, f"{detail} {caveat}".strip(), difference.sign)


def on_pretraining(run: Run) -> Verdict:
    pretrain, reused = run.config["pretrain"], "from" in run.config["encoder"]
    pretrained = pretrain is not None and pretrain.get("epochs") != 0
    if _KEYS_THAT_CHANGE_WHAT_TRAINS & run.chosen_keys and "untrained" in run.scores:
        caveat = "Validation chose how to train it in each fold, so this need not be the effect of pretraining."
        return _effect(run, "Training the encoder", "untrained", caveat)
    if not (pretrained or reused):
        detail = _against(run, "untrained")[1] if "untrained" in run.scores else ""
        return Verdict("This run has no pretraining.", detail)
    cause = "Pretraining"
    caveat = ""
    if reused:
        cause = "Pretraining from the saved encoder" if pretrained else "Reusing the saved encoder"
        caveat = "This holds only if the saved encoder never saw the test samples."
    # A fine-tuned model's twin must train on the labels too, or the labels' gain is credited to pretraining.
    twin = "supervised" if run.config["train"].get("freeze_encoder") is False else "untrained"
    if twin in run.scores:
        return _effect(run, cause, twin, caveat)
    if "untrained" in run.scores:
        advice = "To tell pretraining from fine-tuning, add supervised to the baselines."
        return _effect(run, f"{cause} with fine-tuning", "untrained", f"{advice} {caveat}")
    return Verdict(
        "This run cannot say whether pretraining helped.",
        f"Add {twin} to the baselines to find out.",
    )


def on_best_baseline(run: Run) -> Verdict:
    if not run.baselines:
        return Verdict(
            "No baseline was scored.",
            "Name some under baselines to see what the model’s score is worth.",
        )
    best = max(run.baselines, key=lambda method: run.scores[method][run.main_score]["mean"])
    difference, detail = _against(run, best)
    standing = (
        "scored above"
        if difference.mean > 0
        else "scored below"
        if difference.mean < 0
        else "tied with"
    )
    doubt = (
        ", but not beyond chance"
        if difference.mean and difference.interval and not difference.sign
        else ""
    )
    return Verdict(
        f"The model {standing} the best baseline, {best}{doubt}.", detail, difference.sign
    )


def verdicts(run: Run) -> list[Verdict]:
    return [on_pretraining(run), on_best_baseline(run)] if run.scores else []
