"""A config completed for its data, and tried on a few samples before any long work."""

from __future__ import annotations

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch

from riemcl.config.reading import with_settings
from riemcl.config.resolving import resolve_config, resolve_data
from riemcl.config.schema import Config, Spec
from riemcl.data.feed import Feed
from riemcl.data.preprocessing import Preprocessing
from riemcl.data.reading import read_samples
from riemcl.data.samples import Samples
from riemcl.errors import UserError, collected_warnings, warn
from riemcl.experiment.compatibility import check_stage
from riemcl.experiment.defaults import baseline_metric_for, default_descriptor, defaults_for
from riemcl.interfaces.descriptor import Descriptor
from riemcl.interfaces.encoder import Encoder
from riemcl.limits import MAX_MATRIX_SIZE
from riemcl.model.files import load
from riemcl.model.model import Model, device_of
from riemcl.plugins.options import Signature
from riemcl.plugins.registry import build
from riemcl.training.encoding import calibrate, read_all
from riemcl.training.job import Job
from riemcl.training.stages import Sizes, WeightedLosses, build_views, converges

logger = logging.getLogger("riemcl")

_RECIPE_KEYS = ("scale", "recenter", "descriptor", "encoder", "pretrain", "train")
_LABEL_KEYS = ("train.labels_per_class", "train.label_noise")


@dataclass(frozen=True)
class Experiment:
    """A fully resolved config with its samples. `encoder_spec` is the network, also under `from`."""

    config: Config
    samples: Samples
    sizes: Sizes
    encoder_spec: Spec
    warnings: tuple[str, ...] = ()
    alternatives: tuple[Experiment, ...] = ()

    def descriptor(self) -> Descriptor:
        return _descriptor(self.config.descriptor, self.samples)

    def new_encoder(self, job: Job) -> Encoder:
        with job.seeded("encoder"):
            encoder = build("encoder", self.encoder_spec, "encoder", **self.sizes.before_encoder())
        return encoder.to(device_of(self.config.device), getattr(torch, self.config.dtype)).eval()


@contextmanager
def _blaming(key: str) -> Iterator[None]:
    """A plugin's complaint about the data becomes a message that names the config's key."""
    try:
        yield
    except ValueError as error:
        raise UserError(f"{key}: {error}") from error


def _descriptor(spec: Spec, samples: Samples) -> Descriptor:
    descriptor = build(
        "descriptor", spec, "descriptor", channels=int(np.prod(samples.shape)), sfreq=samples.sfreq
    )
    if samples.layout not in descriptor.layouts:
        raise UserError(
            f"descriptor: {spec['name']} takes {' or '.join(descriptor.layouts)}, not {samples.layout}"
        )
    return descriptor


def _matrix_size(descriptor: Descriptor, samples: Samples) -> int:
    shortest = samples.lengths.argmin()
    unfitted = Preprocessing(descriptor)
    with _blaming(f"descriptor, on sample {samples.names[shortest]}"):
        size = unfitted.prepare(unfitted.raw(samples, np.array([shortest]))).values.shape[-1]
    if size > MAX_MATRIX_SIZE:
        hint = (
            ": set data.size, or use the pixel_features descriptor"
            if samples.layout == "frames"
            else ""
        )
        raise UserError(
            f"the matrices would be {size}×{size}, but the limit is {MAX_MATRIX_SIZE}{hint}"
        )
    return size


def _settled(spec: Spec, plugin: Any) -> Spec:
    return spec | Signature.plain(getattr(plugin, "settled", {}))


def _source_model(config: Config) -> Model | None:
    return load(config.encoder["from"], "cpu") if "from" in config.encoder else None


def _with_defaults(settings: dict[str, Any], samples: Samples) -> tuple[Config, Spec, int]:
    """The config, the encoder's spec and the matrices' size."""
    source = _source_model(resolve_config(settings, {}))
    usual = source.config.descriptor if source else default_descriptor(samples)
    spec = resolve_config(settings, {"descriptor": usual}).descriptor
    descriptor = _descriptor(spec, samples)
    size = _matrix_size(descriptor, samples)
    defaults = defaults_for(samples, spec, size, settings)
    if source:
        if size != source.sizes.size:
            raise UserError(
                f"encoder.from takes matrices of size {source.sizes.size}, but these have size {size}"
            )
        defaults |= {"scale": source.config.scale, "recenter": source.config.recenter}
        settings = {"pretrain": None} | settings
    config = resolve_config(settings, defaults)
    config.descriptor = _settled(config.descriptor, descriptor)
    return config, source.encoder_spec if source else config.encoder, size


def complete(
    settings: dict[str, Any], samples: Samples, *, is_alternative: bool = False
) -> Experiment:
    """Fills in the defaults for these samples, and refuses whatever could not run."""
    if not samples.labelled.any():
        # Without labels there is only pretraining, whatever the recipe would do with them.
        settings = settings | {
            "pretrain": settings.get("pretrain") or {},
            "train": None,
            "alternatives": [],
        }
    config, encoder_spec, size = _with_defaults(settings, samples)
    if config.pretrain is None and config.train is None:
        raise UserError("pretrain and train are both null, so there is nothing to do")
    device_of(config.device)
    channels = int(np.prod(samples.shape))
    with Job(0).seeded("trial"), torch.no_grad():
        encoder = build(
            "encoder", encoder_spec, "encoder", channels=channels, size=size, sfreq=samples.sfreq
        )
        encoder_spec = _settled(encoder_spec, encoder)
        config.encoder = config.encoder if "from" in config.encoder else encoder_spec
        some = samples[
            np.unique([samples.lengths.argmin(), samples.lengths.argmax(), 0, len(samples) - 1])
        ]
        preprocessing = Preprocessing.fit(
            _descriptor(config.descriptor, samples), some, scale=True, recenter=False
        )
        feed = Feed(some, preprocessing, encoder, torch.float64, torch.device("cpu"))
        with _blaming("encoder"):
            calibrate(encoder, feed)
            features = read_all(encoder, feed, None, lambda encoding: encoding.features)
        sizes = Sizes(channels, size, encoder.output_size, features.shape[1], samples.sfreq)
        classes = max(len(samples.classes), 2)
        for key, stage in (("pretrain", config.pretrain), ("train", config.train)):
            if stage:
                views, losses = build_views(stage, sizes), WeightedLosses(stage, sizes, classes)
                check_stage(key, stage, views, losses, encoder, samples.layout)
                with _blaming(f"{key}.augmentations"):
                    feed.views(np.arange(len(some)), views, torch.Generator())
        if config.train:
            head = build("head", config.train.head, "train.head", **sizes.after_encoder(classes))
            validates = (
                converges(head, config.train, frozen=config.frozen)
                and config.train.penalty == "auto"
            )
    if not (config.train and validates):
        needs = "a linear head on a frozen encoder, with train.epochs and train.penalty at auto"
        if is_alternative:
            raise UserError(f"choosing a recipe needs {needs}")
        if config.alternatives:
            warn(
                f"only the main recipe is trained, since choosing among the alternatives needs {needs}"
            )
            config.alternatives = []
    experiment = Experiment(
        config, samples, sizes, encoder_spec, alternatives=_alternatives(config, samples)
    )
    if config.baseline_metric == "auto":
        recipes = (experiment, *experiment.alternatives)
        metric = baseline_metric_for(samples, max(recipe.sizes.size for recipe in recipes))
        for recipe in recipes:
            recipe.config.baseline_metric = metric
    return experiment


def _alternatives(config: Config, samples: Samples) -> tuple[Experiment, ...]:
    experiments = []
    for number, changes in enumerate(config.alternatives):
        with _blaming(f"alternatives[{number}]"):
            for key in changes:
                if key.split(".")[0] not in _RECIPE_KEYS or key in ("train", *_LABEL_KEYS):
                    raise UserError(
                        f"cannot change {key}, since all recipes must share their data and labels"
                    )
            settings = with_settings(config.plain() | {"alternatives": []}, list(changes.items()))
            experiments.append(complete(settings, samples, is_alternative=True))
    return tuple(experiments)


def _advise_on_recentring(config: Config, samples: Samples) -> None:
    known = samples[samples.labelled]
    classes = [
        len(np.unique(known.labels[known.domains == domain])) for domain in np.unique(known.domains)
    ]
    if config.recenter and len(classes) > 1 and np.median(classes) == 1:
        warn("most domains hold one class, so `recenter` removes what tells the classes apart")
    elif not config.recenter and len(classes) > 1 and min(classes) > 1 and samples.sfreq:
        logger.info("The data has %d domains: recenter=true often helps across them", len(classes))


def prepare(settings: dict[str, Any]) -> Experiment:
    """Checks the keys, reads the data, and completes the config."""
    data = resolve_data(resolve_config(settings, {}).data)
    with collected_warnings() as warnings:
        samples = read_samples(data)
        experiment = complete(settings | {"data": data | Signature.plain(samples.settled)}, samples)
        _advise_on_recentring(experiment.config, samples)
    return replace(experiment, warnings=tuple(warnings))
