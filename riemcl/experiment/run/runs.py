"""`run` evaluates a config under its protocol, and `fit` trains on everything."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from riemcl.config.reading import Source, read_config
from riemcl.errors import UserError
from riemcl.evaluation.folds import Fold, make_folds
from riemcl.evaluation.results import Spread, Summary
from riemcl.experiment.fit.fitting import task_for
from riemcl.experiment.plan.completing import prepare
from riemcl.experiment.plan.experiment import Experiment
from riemcl.experiment.run.folder import choose_folder, claim, settings_for
from riemcl.experiment.run.scoring import evaluate_fold, fit_everything
from riemcl.inference.model import Model, load
from riemcl.job import Job, Progress


class Result(Mapping[str, Any]):
    """The content of result.json, as a mapping.

    Attributes:
        folder: The run's folder, whose `summary` this is.
    """

    def __init__(self, folder: Path, summary: Summary) -> None:
        self.folder = folder
        self._summary: Mapping[str, Any] = summary

    @property
    def scores(self) -> dict[str, dict[str, Spread]]:
        """`scores[method][name]` has the mean, the standard deviation and each fold's value."""
        return self["scores"]

    @property
    def model(self) -> Model:
        """The model that `fit` wrote."""
        return load(self.folder)

    def __getitem__(self, key: str) -> Any:
        return self._summary[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self._summary)

    def __len__(self) -> int:
        return len(self._summary)

    def __repr__(self) -> str:
        scores = "".join(
            f", {method} {next(iter(own.values()))['mean']:.3f}"
            for method, own in self.scores.items()
        )
        return f"<riemcl.Result in {self.folder}{scores}>"


def folds_of(experiment: Experiment) -> list[Fold]:
    if experiment.config.train is None:
        cause = (
            "train is null"
            if experiment.samples.labelled.any()
            else experiment.samples.describe_labels()
        )
        raise UserError(
            f"there is nothing to score: {cause}. `riemcl fit` can pretrain without labels"
        )
    return make_folds(
        experiment.config.protocol, experiment.samples, Job(experiment.config.seed).rng("protocol")
    )


def run(
    config: Source,
    overrides: Sequence[str] = (),
    out: str | Path | None = None,
    resume: bool = False,
    *,
    progress: Progress | None = None,
) -> Result:
    """Trains and scores a model in each fold, beside the baselines.

    Args:
        config: A file, the name of a shipped config, or a mapping.
        overrides: Settings as `dotted.key=value`.
        out: A new or empty folder. The default is runs/CONFIG.
        resume: Continues the run in `out` from its last checkpoint.
        progress: Hears how far the work is.
    """
    settings, progress = read_config(config, overrides), progress or Progress()
    path = choose_folder(out, config, resume)
    experiment = prepare(settings_for(path, settings) | {"sweep": None})
    folds, results = folds_of(experiment), []
    with claim(path, experiment, "run", resume) as folder:
        for fold in folds:
            progress.folds(fold.number, len(folds))
            if (result := folder.finished_fold(fold.number)) is None:
                job = Job(
                    experiment.config.seed, fold.number, folder.checkpoints(fold.number), progress
                )
                result, model = evaluate_fold(experiment, fold, job)
                folder.save_fold(result, model)
            results.append(result)
        progress.folds(len(folds), len(folds))
        return Result(path, folder.finish(results))


def fit(
    config: Source,
    overrides: Sequence[str] = (),
    out: str | Path | None = None,
    resume: bool = False,
    *,
    progress: Progress | None = None,
) -> Result:
    """Trains one model on all the data, and writes it to `out`/model. Data without labels gets no head.

    `config`, `overrides`, `out`, `resume` and `progress` are as for `run`. The result's `model` is the model.
    """
    settings = read_config(config, overrides)
    path = choose_folder(out, config, resume)
    experiment = prepare(settings_for(path, settings) | {"sweep": None})
    task_for(experiment.config, experiment.samples)
    with claim(path, experiment, "fit", resume) as folder:
        if (result := folder.finished_fold(0)) is None:
            job = Job(experiment.config.seed, 0, folder.checkpoints(0), progress or Progress())
            result, model = fit_everything(experiment, job)
            folder.save_fold(result, model, path / "model")
        return Result(path, folder.finish([result]))
