"""A config that is complete for its data."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import torch

from riemcl.config.schema import Config, Pretrain
from riemcl.data.samples import Samples
from riemcl.errors import UserError
from riemcl.interfaces.baseline import Baseline
from riemcl.interfaces.descriptor import Descriptor
from riemcl.interfaces.encoder import Encoder
from riemcl.job import Job
from riemcl.model.parts import device_of
from riemcl.model.sizes import Sizes
from riemcl.plugins.kinds import Spec
from riemcl.plugins.registry import build


@dataclass(frozen=True)
class BranchPlan:
    """What to build for one branch. `key` starts its keys in messages. `encoder` is the network, also under `from`."""

    key: str
    descriptor: Spec
    encoder: Spec
    sizes: Sizes
    trainable: bool  # whether the encoder has parameters

    def new_descriptor(self, job: Job) -> Descriptor:
        with job.seeded("descriptor"):
            return build(
                "descriptor",
                self.descriptor,
                f"{self.key}descriptor",
                **self.sizes.for_descriptor(),
            )

    def new_encoder(self, config: Config, job: Job) -> Encoder:
        with job.seeded("encoder"):
            encoder = build(
                "encoder", self.encoder, f"{self.key}encoder", **self.sizes.before_encoder()
            )
        return encoder.to(device_of(config.device), getattr(torch, config.dtype)).eval()


@dataclass(frozen=True)
class BaselineDescriptor:
    """The one descriptor that the baselines get, and the size of its matrices."""

    descriptor: Spec
    size: int


@dataclass(frozen=True)
class Experiment:
    """Nothing in it changes once it is made."""

    config: Config
    samples: Samples
    branches: dict[str, BranchPlan]
    for_baselines: BaselineDescriptor
    warnings: tuple[str, ...] = ()
    alternatives: tuple[Experiment, ...] = ()

    @property
    def reused(self) -> str | None:
        """The folder of the model whose encoders it starts from."""
        return self.config.encoder.get("from")

    @property
    def saved_networks(self) -> str | None:
        """The folder of the model whose pretrained branches it starts from."""
        return self.config.pretrain.saved if self.config.pretrain else None

    @property
    def matrix_size(self) -> int:
        return max(plan.sizes.size for plan in self.branches.values())

    def new_baseline(self, spec: Spec) -> Baseline:
        sizes = next(iter(self.branches.values())).sizes
        supplied = sizes.for_descriptor() | {"size": self.for_baselines.size}
        return build("baseline", spec, f"baselines.{spec['name']}", **supplied)

    def pretraining(self, branch: str) -> Pretrain | None:
        return self.config.pretrain_of(branch) if self.branches[branch].trainable else None

    @property
    def frozen(self) -> bool:
        """Whether the encoders stay as they are while the head trains."""
        train = self.config.train
        if train is not None and train.freeze_encoder != "auto":
            return train.freeze_encoder
        trainable = [name for name, plan in self.branches.items() if plan.trainable]
        return bool(self.reused) or all(map(self.pretraining, trainable))


def descriptor_for(spec: Spec, samples: Samples, job: Job, key: str = "descriptor") -> Descriptor:
    channels, classes = int(np.prod(samples.shape)), max(len(samples.classes), 2)
    with job.seeded("descriptor"):
        descriptor = build(
            "descriptor", spec, key, channels=channels, sfreq=samples.sfreq, classes=classes
        )
    if samples.layout not in descriptor.layouts:
        raise UserError(
            f"{key}: {spec['name']} takes {' or '.join(descriptor.layouts)}, not {samples.layout}"
        )
    return descriptor
