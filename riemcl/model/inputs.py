"""From what a caller gives a model to checked samples, each with its domain."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from riemcl.data.arrays import as_samples
from riemcl.data.new_files import read_like
from riemcl.data.preprocessing import Preprocessing
from riemcl.data.samples import Samples, with_labels
from riemcl.errors import UserError, did_you_mean, listing, warn
from riemcl.model.parts import ModelParts, main_branch, needs_domains

Domain = str | int | Sequence[str | int] | np.ndarray | None
# A change of unit is a factor of 1000 or more; sessions of one experiment differ by far less.
_SUSPECT_RATIO = 100


def read_files(model: ModelParts, source: Path, overrides: Sequence[str] = ()) -> Samples:
    return read_like(
        model.config.data, model.layout, model.shape, source, overrides, model.config.task
    )


def accept(model: ModelParts, X: Any, y: Any, domain: Domain, *, any_unit: bool = False) -> Samples:
    """Samples that fit the model, from samples, arrays or a path."""
    X = read_files(model, Path(X)) if isinstance(X, str | Path) else X
    samples = X if isinstance(X, Samples) else as_samples(X, model.layout, y, model.config.task)
    if y is not None and samples is X:
        samples = with_labels(samples, y, model.config.task)
    branch = main_branch(model)
    if samples.shape != model.shape:
        raise UserError(
            f"the model takes samples of size {model.shape}, but got {samples.describe_axes()}"
        )
    rate = branch.sizes.sfreq
    if samples.sfreq and rate and not np.isclose(samples.sfreq, rate, rtol=1e-3):
        raise UserError(
            f"the model takes signals at {rate:g} Hz, but these are at {samples.sfreq:g}"
        )
    if not any_unit:
        _warn_about_units(branch.preprocessing, samples)
    shortest = branch.preprocessing.shortest
    if len(short := samples.names[samples.lengths * 3 < shortest]):
        warn(
            f"sample {listing(short)}: far shorter than the {shortest} or more time points of training"
        )
    return _in_domain(model, samples, domain)


def _warn_about_units(fitted: Preprocessing, samples: Samples) -> None:
    magnitude = float(np.median(samples.magnitudes))
    limit = _SUSPECT_RATIO**2 if samples.layout == "spd" else _SUSPECT_RATIO
    if not 1 / limit < magnitude / fitted.magnitude < limit:
        warn(
            f"this input has a scale of {magnitude:.3g}, but the model was fitted on a scale of "
            f"{fitted.magnitude:.3g}. Are the units the same?"
        )


def _in_domain(model: ModelParts, samples: Samples, domain: Domain) -> Samples:
    if domain is None and not (samples.domains == "").all():
        return samples
    if domain is None:
        known = main_branch(model).preprocessing.domains
        domain = model.default_domain or (known[0] if len(known) == 1 else "")
    if np.shape(domain) not in ((), (len(samples),)):
        raise UserError(f"domain must be one name, or one for each of the {len(samples)} samples")
    return replace(samples, domains=np.broadcast_to(np.asarray(domain).astype(str), len(samples)))


def in_unknown_domain(model: ModelParts, samples: Samples) -> np.ndarray:
    """(N,): true where the model needs a sample's domain, and has not seen it."""
    known = main_branch(model).preprocessing.domains
    return ~np.isin(samples.domains, known) & needs_domains(model)


def require_known_domains(model: ModelParts, samples: Samples) -> None:
    """Only a model that chose to recentre by itself answers for an unknown domain, with a warning."""
    unknown = samples.domains[in_unknown_domain(model, samples)]
    if not len(unknown):
        return
    problem = (
        f"does not know the domain '{unknown[0]}'" if unknown[0] else "needs to be told the domain"
    )
    message = (
        f"this model normalises each domain on its own, and {problem}. Adapt it to a new one first "
        f"(`riemcl adapt`, or `model.adapt`), or name a known one (--domain, or domain=). "
        f"{did_you_mean(unknown[0], main_branch(model).preprocessing.domains)}"
    )
    if model.config.recenter != "auto":
        raise UserError(message)
    warn(f"{message} Until then it uses the mean of all its training data, and is less accurate.")
