"""A trained model: what it answers, and how it meets a new session."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from riemcl.config.resolving import resolve_config
from riemcl.config.schema import DEFAULT_HEAD, Config, Spec
from riemcl.data.feed import Feed
from riemcl.data.new_files import read_like
from riemcl.data.preprocessing import Preprocessing
from riemcl.data.samples import Samples, check_data
from riemcl.errors import UserError, listing, warn
from riemcl.interfaces.dataset import Data, Layout
from riemcl.interfaces.encoder import Encoder, Encoding
from riemcl.interfaces.head import Head
from riemcl.plugins.registry import build
from riemcl.training.encoding import calibrate, read_all
from riemcl.training.job import Job
from riemcl.training.stages import Sizes, Trainer

Domain = str | int | Sequence[str | int] | np.ndarray | None


def device_of(name: str) -> torch.device:
    if name.startswith("cuda") and (torch.device(name).index or 0) >= torch.cuda.device_count():
        raise UserError(f"device: {name} is not available here; use cpu or auto")
    return torch.device(
        ("cuda" if torch.cuda.is_available() else "cpu") if name == "auto" else name
    )


def as_samples(X: Any, layout: Layout, y: Any = None, **columns: Any) -> Samples:
    """Checked samples from an array or a list of recordings."""
    recordings = [np.asarray(one) for one in X] if isinstance(X, list | tuple) else np.asarray(X)
    if not isinstance(recordings, list) and recordings.ndim < 3 and recordings.dtype != object:
        raise UserError(
            f"X has shape {recordings.shape}, but needs an axis of samples: for one sample, pass X[None]"
        )
    return check_data(Data(recordings, layout, y, **columns))


@dataclass(eq=False, repr=False)
class Model:
    """Preprocessing, an encoder and, unless it was only pretrained, a head. Get one from `riemcl.load`.

    X is an array or a list of recordings, laid out as the training data was, or the path of files to
    read. `domain` names the session of all of X, or of each sample.
    """

    config: Config
    encoder_spec: Spec
    layout: Layout
    shape: tuple[int, ...]
    sizes: Sizes
    preprocessing: Preprocessing
    encoder: Encoder
    head: Head | None
    classes: np.ndarray
    device: torch.device
    default_domain: str | None = None

    def predict(self, X: Any, domain: Domain = None) -> np.ndarray:
        return self.classes[self.predict_proba(X, domain).argmax(1)]

    def predict_proba(self, X: Any, domain: Domain = None) -> np.ndarray:
        """(N, classes), in the order of `classes`."""
        return self._probabilities(self._feed(self._accept(X, None, domain)))

    def embed(self, X: Any, domain: Domain = None) -> np.ndarray:
        """The encoder's features (N, d)."""
        return self._read(
            self._feed(self._accept(X, None, domain)), lambda encoding: encoding.features
        )

    def adapt(self, X: Any, y: Any = None, domain: Domain = "new") -> Model:
        """A copy that knows X's session, and defaults to it. Labels, if any, refit the head.

        Known classes move the head from where it stands; a new class starts a new head.
        """
        samples = self._accept(X, y, domain, adapting=True)
        if (
            self._needs_domains
            and samples.labelled.all()
            and len(samples.classes) < len(self.classes)
        ):
            warn(
                f"this session holds only {listing(samples.classes)}, so its mean is not that of all classes and "
                "predictions will be biased: adapt on trials of every class"
            )
        adapted = self._knowing(samples)
        names = np.unique(samples.domains)
        adapted.default_domain = str(names[0]) if len(names) == 1 else None
        if self.preprocessing.recenter:
            adapted.preprocessing = replace(
                adapted.preprocessing, magnitude=float(np.median(samples.magnitudes))
            )
        if samples.labelled.any():
            adapted._refit_head(samples)
        return adapted

    def save(self, folder: str | Path) -> None:
        """Writes JSON and safetensors into a new folder."""
        from riemcl.model.files import save_model

        save_model(self, Path(folder))

    def __repr__(self) -> str:
        names = f"{self.config.descriptor['name']} → {self.encoder_spec['name']}"
        return f"<riemcl.Model {names}, {len(self.classes)} classes>"

    @property
    def _needs_domains(self) -> bool:
        return self.preprocessing.recenter or self.encoder.per_domain

    def _files(self, source: Path, overrides: Sequence[str] = ()) -> Samples:
        return read_like(self.config.data, self.layout, self.shape, source, overrides)

    def _accept(self, X: Any, y: Any, domain: Domain, *, adapting: bool = False) -> Samples:
        X = self._files(Path(X)) if isinstance(X, str | Path) else X
        samples = X if isinstance(X, Samples) else as_samples(X, self.layout, y)
        if samples.shape != self.shape:
            raise UserError(
                f"the model takes samples of size {self.shape}, but got {samples.describe_axes()}"
            )
        if (
            samples.sfreq
            and self.sizes.sfreq
            and not np.isclose(samples.sfreq, self.sizes.sfreq, rtol=1e-3)
        ):
            raise UserError(
                f"the model takes signals at {self.sizes.sfreq:g} Hz, but these are at {samples.sfreq:g}"
            )
        if not (adapting and self.preprocessing.recenter):
            self.preprocessing.warn_about_units(samples)
        self.preprocessing.warn_about_lengths(samples)
        if domain is None and not (samples.domains == "").all():
            return samples
        if domain is None:
            known = self.preprocessing.domains
            domain = self.default_domain or (known[0] if len(known) == 1 else "")
        if np.shape(domain) not in ((), (len(samples),)):
            raise UserError(
                f"domain must be one name, or one for each of the {len(samples)} samples"
            )
        return replace(
            samples, domains=np.broadcast_to(np.asarray(domain).astype(str), len(samples))
        )

    def _feed(self, samples: Samples) -> Feed:
        return Feed(
            samples,
            self.preprocessing,
            self.encoder,
            getattr(torch, self.config.dtype),
            self.device,
        )

    def _read(self, feed: Feed, read: Callable[[Encoding], Tensor]) -> np.ndarray:
        return read_all(self.encoder, feed, None, read).cpu().numpy()

    def _probabilities(self, feed: Feed) -> np.ndarray:
        head = self.head
        if head is None:
            raise UserError(
                "this model was only pretrained, so it has no head: use embed, or adapt it with labels"
            )
        return self._read(feed, lambda encoding: head(encoding).softmax(-1))

    def _copy(self) -> Model:
        return replace(self, encoder=deepcopy(self.encoder), head=deepcopy(self.head))

    def _knowing(self, samples: Samples) -> Model:
        """A copy whose statistics for these samples' domains are fitted on them, without labels."""
        model = self._copy()
        model.preprocessing = self.preprocessing.with_domains_of(samples)
        if model.encoder.per_domain:
            calibrate(model.encoder, model._feed(samples))
        return model

    def _ready_for(self, samples: Samples) -> Model:
        """This model, or a copy adapted without labels to the domains that it needs and has not seen."""
        unseen = ~np.isin(samples.domains, self.preprocessing.domains)
        return self._knowing(samples[unseen]) if self._needs_domains and unseen.any() else self

    def _new_head(self, job: Job) -> Head:
        assert self.config.train is not None
        with job.seeded("head"):
            head = build(
                "head",
                self.config.train.head,
                "train.head",
                **self.sizes.after_encoder(len(self.classes)),
            )
        return head.to(self.device, getattr(torch, self.config.dtype)).eval()

    def _refit_head(self, samples: Samples) -> None:
        job = Job(self.config.seed)
        if self.config.train is None:
            self.config = resolve_config(
                self.config.plain() | {"train": {"head": DEFAULT_HEAD}}, {}
            )
        if self.head is None or (samples.codes(self.classes)[samples.labelled] < 0).any():
            if len(samples.classes) < 2:
                raise UserError(
                    f"class '{samples.classes[0]}' is new, and a new head needs two or more classes"
                )
            if self.head is not None:
                warn(
                    f"these labels hold new classes, so a new head knows only: {listing(samples.classes)}"
                )
            self.classes = samples.classes
            self.head = self._new_head(job)
        assert self.config.train is not None
        settings = self.config.train.model_copy(update={"epochs": "auto", "losses": {}})
        trainer = Trainer(
            self._feed(samples), self.sizes, samples.codes(self.classes), len(self.classes), job
        )
        trainer.train_head("adapt", self.encoder, self.head, settings, frozen=True)
