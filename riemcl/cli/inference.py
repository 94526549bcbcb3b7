"""`riemcl predict`, `embed` and `adapt`: a saved model meets new files."""

import io
import sys
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from riemcl.cli.display import terminal
from riemcl.config.reading import parse_overrides, with_settings
from riemcl.data.reading import read_samples
from riemcl.data.samples import Samples
from riemcl.errors import UserError, warn
from riemcl.model import Model
from riemcl.model_files import load
from riemcl.registry import registry
from riemcl.storage import csv_text, refuse_existing, write_atomically

# What reads INPUT where the training data came from no path.
_READER_OF = {"spd": "matrices", "frames": "image_sets", "channels_time": "mne", "time_channels": "matrices"}


def _data_for(model: Model, source: Path) -> dict[str, object]:
    """The training data's options, less those that name its own files."""
    trained = model.config.data
    shared = {"invalid": trained.get("invalid", "error"), "path": str(source), "source": None}
    if source.suffix.lower() == ".npz" or (source / "X.npy").exists():
        return {"name": "arrays", "layout": model.layout} | shared
    signature = registry().find("dataset", trained["name"]).signature
    if "path" in signature.names and trained["name"] != "arrays":
        return {key: value for key, value in trained.items() if key not in signature.paths} | shared
    name = "matrices" if source.suffix.lower() in (".npy", ".mat", ".csv") else _READER_OF[model.layout]
    usable = registry().find("dataset", name).signature.names
    known = trained | {"layout": model.layout, "size": model.shape[:2], "color": len(model.shape) == 3}
    return {key: value for key, value in known.items() if key in usable} | {"name": name} | shared


def _read(model: Model, source: Path, overrides: Sequence[str]) -> Samples:
    settings = with_settings({"data": _data_for(model, source)}, parse_overrides(overrides))
    if others := settings.keys() - {"data"}:
        raise UserError(f"only data.* can be set here, not {others.pop()}")
    if model.config.data.get("boxes") and not settings["data"].get("boxes"):
        warn("the model was trained on crops, but this input is not cropped: add data.boxes=FILE.csv")
    return read_samples({"path": str(source)} | settings["data"])


def predict(folder: Path, source: Path, overrides: Sequence[str], domain: str | None, out: Path | None) -> None:
    if out:
        refuse_existing(out)
    with terminal():
        model = load(folder)
        samples = _read(model, source, overrides)
        probabilities = model.predict_proba(samples, domain)
    predicted = model.classes[probabilities.argmax(1)].tolist()
    header = ["sample", "predicted", *(f"p_{name}" for name in model.classes)]
    columns = zip(samples.names.tolist(), predicted, probabilities.tolist(), strict=True)
    text = csv_text([header, *([name, label, *row] for name, label, row in columns)])
    if out:
        write_atomically(out, text)
    sys.stdout.write(f"{out}\n" if out else text)


def embed(folder: Path, source: Path, overrides: Sequence[str], domain: str | None, out: Path) -> None:
    refuse_existing(out)
    with terminal():
        model = load(folder)
        samples = model._accept(_read(model, source, overrides), None, domain)
        feed = model._feed(samples)
        features, matrices = model._read(feed, lambda e: e.features), model._read(feed, lambda e: e.spd)
    content = io.BytesIO()
    np.savez(content, features=features, spd=matrices, samples=samples.names, labels=samples.labels)
    write_atomically(out, content.getvalue())
    print(out)


def adapt(folder: Path, source: Path, overrides: Sequence[str], domain: str | None, out: Path) -> None:
    refuse_existing(out)
    with terminal():
        model = load(folder)
        samples = _read(model, source, overrides)
        unnamed = (samples.domains == "").all()
        model.adapt(samples, domain=domain or (source.stem if unnamed else None)).save(out)
    print(out)
