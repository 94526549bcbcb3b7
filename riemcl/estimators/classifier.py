"""riemcl as a scikit-learn estimator."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from riemcl.config.reading import Source, plain, read_config, with_settings
from riemcl.config.recipe import with_branches_settled
from riemcl.data.samples import Samples
from riemcl.experiment.completing import complete
from riemcl.experiment.fitting import fit_model
from riemcl.interfaces.dataset import Layout
from riemcl.model.adapting import ready_for
from riemcl.model.inputs import Domain, accept, as_samples, require_known_domains
from riemcl.model.model import Model
from riemcl.model.parts import answers_of, features_of
from riemcl.training.job import Job

Section = Mapping[str, Any] | str | None


class SPDClassifier(ClassifierMixin, TransformerMixin, BaseEstimator):
    """Pretrains on all of X, then learns from the labelled part; a label of −1 means unlabelled.

    Settings come from `config` (a file, a shipped name or a mapping, whose `data` is ignored), then
    from the arguments named after its keys, then from `overrides`. "auto" leaves a key as it is.
    The fitted `riemcl.Model` is `model_`.
    """

    def __init__(
        self,
        config: Source | None = None,
        overrides: Sequence[str] = (),
        *,
        layout: Layout = "spd",
        sfreq: float | None = None,
        descriptor: Section = "auto",
        encoder: Section = "auto",
        pretrain: Section = "auto",
        head: Section = "auto",
        random_state: int | None = None,
    ) -> None:
        self.config, self.overrides = config, overrides
        self.layout, self.sfreq = layout, sfreq
        self.descriptor, self.encoder, self.pretrain, self.head = (
            descriptor,
            encoder,
            pretrain,
            head,
        )
        self.random_state = random_state

    def _settings(self) -> dict[str, Any]:
        given = {"descriptor": self.descriptor, "encoder": self.encoder, "pretrain": self.pretrain}
        pairs: list[tuple[str, Any]] = [*given.items(), ("train.head", self.head)]
        pairs += [] if self.random_state is None else [("seed", self.random_state)]
        settings = with_settings(
            read_config(self.config or {}), [pair for pair in pairs if pair[1] != "auto"]
        )
        data = {"name": "arrays", "layout": self.layout, "sfreq": plain(self.sfreq)}
        return with_branches_settled(read_config(settings, self.overrides)) | {
            "data": data,
            "sweep": None,
        }

    def fit(self, X: Any, y: Any, domains: Domain = None) -> Self:
        """`domains` names each sample's session, for `recenter` and for encoders that normalise by session."""
        samples = as_samples(X, self.layout, y, domains=domains, sfreq=self.sfreq)
        experiment = complete(self._settings(), samples)
        self.model_ = fit_model(experiment, samples, Job(experiment.config.seed)).model
        kind = np.asarray(y).dtype
        self.classes_ = (
            self.model_.classes.astype(kind) if kind.kind in "bf" else self.model_.classes
        )
        return self

    def _adapted(self, X: Any, y: Any, domains: Domain) -> tuple[Model, Samples]:
        """The model, adapted without labels to the sessions of X that it needs and has not seen."""
        check_is_fitted(self)
        samples = accept(self.model_, as_samples(X, self.layout, y), None, domains)
        model = ready_for(self.model_, samples)
        require_known_domains(model, samples)
        return model, samples

    def predict(self, X: Any, domains: Domain = None) -> np.ndarray:
        best = self.predict_proba(X, domains).argmax(1)
        return self.classes_[best]

    def predict_proba(self, X: Any, domains: Domain = None) -> np.ndarray:
        model, samples = self._adapted(X, None, domains)
        return answers_of(model, samples)

    def transform(self, X: Any, domains: Domain = None) -> np.ndarray:
        model, samples = self._adapted(X, None, domains)
        return features_of(model, samples)

    def score(self, X: Any, y: Any, sample_weight: Any = None, domains: Domain = None) -> float:
        """Accuracy on the labelled samples."""
        model, samples = self._adapted(X, y, domains)
        right = answers_of(model, samples).argmax(1) == samples.codes(model.classes)
        return float(
            np.average(
                right, weights=samples.labelled * (1 if sample_weight is None else sample_weight)
            )
        )

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array, tags.input_tags.three_d_array = False, True
        return tags
