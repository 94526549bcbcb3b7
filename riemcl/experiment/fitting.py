"""The one function that trains a model, for a fold, a sweep's trial, `fit` and the estimator."""

import logging
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import torch

from riemcl import spd
from riemcl.config.schema import Config
from riemcl.data.feed import Feed
from riemcl.data.preprocessing import Preprocessing
from riemcl.data.samples import Samples
from riemcl.errors import UserError, warn
from riemcl.experiment.completing import Experiment
from riemcl.model.files import load
from riemcl.model.model import Model, device_of
from riemcl.training.encoding import calibrate, read_all
from riemcl.training.job import Checkpoints, History, Job
from riemcl.training.labels import training_labels
from riemcl.training.loop import Watcher
from riemcl.training.stages import Trainer

logger = logging.getLogger("riemcl")

# Past this ratio of the top eigenvalue to the ridge, float32 gives finite but wrong gradients.
_FLOAT32_RATIO = 1e6
Monitor = Callable[[Model], float]


@dataclass(frozen=True)
class Fitted:
    """The model, its twin as it stood before training, and the trainer, which baselines reuse."""

    model: Model
    start: Model
    trainer: Trainer
    history: dict[str, History]
    alternative: int | None = None  # the one that validation chose over the main recipe


def with_head(model: Model, trainer: Trainer, name: str, *, frozen: bool) -> Model:
    """A copy of the model with a new head, trained as its config says."""
    model = model._copy()
    assert model.config.train is not None
    model.head = model._new_head(trainer.job)
    trainer.train_head(name, model.encoder, model.head, model.config.train, frozen=frozen)
    return model


def _warn_about_float32(feed: Feed) -> None:
    ratio = 0.0
    for batch in feed.matrices(np.arange(len(feed))):
        values = (
            batch.spectrum()[0] if isinstance(batch, spd.LowRank) else spd.eigh(batch.dense())[0]
        )
        lowest = batch.floor if isinstance(batch, spd.LowRank) else values[:, 0]
        ratio = max(ratio, float((values.amax(1) / lowest).max()))
    if ratio > _FLOAT32_RATIO:
        warn(
            f"float32 is not safe here: the top eigenvalue is {ratio:.1e} times the smallest, so gradients "
            "may be wrong. Use dtype=float64, or a larger ridge."
        )


def _warn_about_collapse(model: Model, feed: Feed) -> None:
    some = np.unique(np.linspace(0, len(feed) - 1, 32).astype(int))
    features = read_all(model.encoder, feed, some, lambda encoding: encoding.features)
    if (
        len(some) > 1
        and features.std(0).norm() <= 1e3 * torch.finfo(features.dtype).eps * features[0].norm()
    ):
        warn(
            "all embeddings coincide, so the model cannot tell samples apart. The samples are alike, or "
            "the ridge or ReEig's threshold is above the data's eigenvalues: try `scale: auto`."
        )


def require_classes(config: Config, samples: Samples) -> None:
    if config.train and len(samples.classes) < 2:
        raise UserError(
            f"a head needs two or more classes, but {samples.describe_labels()}. train=null only pretrains"
        )


def _preprocessing(
    experiment: Experiment, samples: Samples, earlier: list[Fitted]
) -> Preprocessing:
    """Taken from an earlier recipe on these samples, where that fitted the same one."""
    config = experiment.config
    for fitted in earlier:
        other = fitted.model.config
        if (other.descriptor, other.scale, other.recenter) == (
            config.descriptor,
            config.scale,
            config.recenter,
        ):
            return fitted.model.preprocessing
    return Preprocessing.fit(
        experiment.descriptor(), samples, scale=config.scale == "auto", recenter=config.recenter
    )


def _start(
    experiment: Experiment, samples: Samples, preprocessing: Preprocessing, job: Job
) -> tuple[Model, Feed]:
    config = experiment.config
    model = Model(
        config=config,
        encoder_spec=experiment.encoder_spec,
        layout=samples.layout,
        shape=samples.shape,
        sizes=experiment.sizes,
        preprocessing=preprocessing,
        encoder=experiment.new_encoder(job),
        head=None,
        classes=samples.classes if config.train else samples.classes[:0],
        device=device_of(config.device),
    )
    feed = model._feed(samples)
    if config.dtype == "float32":
        _warn_about_float32(feed)
    with job.seeded("initialize"), torch.no_grad():
        model.encoder.initialize(feed.inputs)
    calibrate(model.encoder, feed)
    return model, feed


def _watcher(model: Model, trainer: Trainer, score: Monitor | None) -> Watcher | None:
    """Scores a copy of the model as it stands. Nothing that it finds reaches training."""
    every, settings = model.config.monitor, model.config.train
    if not (score and every and settings):
        return None

    def watch(epoch: int) -> dict[str, float]:
        if epoch % every:
            return {}
        copy = model._copy()
        calibrate(copy.encoder, trainer.feed)
        if copy.head is None:
            copy.head = copy._new_head(trainer.job)
            probe = settings.model_copy(update={"epochs": "auto", "losses": {}})
            quiet = replace(trainer, job=Job(trainer.job.seed, trainer.job.fold))
            quiet.train_head("probe", copy.encoder, copy.head, probe, frozen=True)
        return {"test_accuracy": score(copy)}

    return watch


def _fit_recipe(
    experiment: Experiment,
    samples: Samples,
    job: Job,
    monitor: Monitor | None,
    earlier: list[Fitted],
) -> Fitted:
    config = experiment.config
    start, feed = _start(experiment, samples, _preprocessing(experiment, samples, earlier), job)
    labels = samples.codes(start.classes)
    if config.train:
        labels = training_labels(labels, start.classes, config.train, job)
    trainer = Trainer(feed, experiment.sizes, labels, len(start.classes), job)
    model, history = start._copy(), {}
    if "from" in config.encoder:
        model.encoder.load_state_dict(load(config.encoder["from"], "cpu").encoder.state_dict())
        calibrate(model.encoder, feed)
    watch = _watcher(model, trainer, monitor)
    if config.pretrain:
        history["pretrain"] = trainer.pretrain(model.encoder, config.pretrain, watch)
    if config.train:
        model.head = model._new_head(job)
        history["train"] = trainer.train_head(
            "train", model.encoder, model.head, config.train, frozen=config.frozen, watch=watch
        )
    _warn_about_collapse(model, feed)
    return Fitted(model, start, trainer, history)


def fit_model(
    experiment: Experiment, samples: Samples, job: Job, monitor: Monitor | None = None
) -> Fitted:
    """Fits the preprocessing, pretrains without labels, then trains the head, on these samples alone.

    Of several recipes it keeps the best validated, or the first where the labels are too few to tell.
    """
    require_classes(experiment.config, samples)
    fits = [_fit_recipe(experiment, samples, job, monitor, [])]
    for number, alternative in enumerate(experiment.alternatives):
        folder = job.checkpoints.folder
        own = replace(job, checkpoints=Checkpoints(folder and folder / f"alternative-{number}"))
        fits.append(_fit_recipe(alternative, samples, own, monitor, fits))
    best = int(
        np.argmin([fitted.trainer.validation_errors.get("train", np.inf) for fitted in fits])
    )
    if experiment.alternatives:
        logger.info(
            "  validation chose %s", f"alternatives[{best - 1}]" if best else "the main recipe"
        )
    return replace(fits[best], alternative=best - 1 if best else None)
