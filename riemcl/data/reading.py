"""Reads a config's `data` section."""

from pathlib import Path

from riemcl.config.resolving import resolve_data, split_data
from riemcl.config.schema import Spec
from riemcl.data.samples import Samples, check_data
from riemcl.errors import UserError
from riemcl.plugins.registry import build


def read_samples(data: Spec) -> Samples:
    own, shared = split_data(resolve_data(data))
    if shared.source and own.get("path") and not Path(own["path"]).exists():
        raise UserError(f"data.path: {own['path']} does not exist. {shared.source}")
    dataset = build("dataset", own, "data")
    return check_data(dataset.read(), skip_invalid=shared.invalid == "skip", sfreq=shared.sfreq)
