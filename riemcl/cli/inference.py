"""`riemcl predict`, `embed` and `adapt`: a saved model meets new files."""

import io
import sys
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from riemcl.cli.display import terminal
from riemcl.errors import UserError
from riemcl.model.files import load
from riemcl.storage import csv_text, refuse_existing, write_atomically


def predict(
    folder: Path, source: Path, overrides: Sequence[str], domain: str | None, out: Path | None
) -> None:
    if out:
        refuse_existing(out)
    with terminal():
        model = load(folder)
        samples = model._files(source, overrides)
        probabilities = model.predict_proba(samples, domain)
    predicted = model.classes[probabilities.argmax(1)].tolist()
    header = ["sample", "predicted", *(f"p_{name}" for name in model.classes)]
    columns = zip(samples.names.tolist(), predicted, probabilities.tolist(), strict=True)
    text = csv_text([header, *([name, label, *row] for name, label, row in columns)])
    if out:
        write_atomically(out, text)
    sys.stdout.write(f"{out}\n" if out else text)


def embed(
    folder: Path, source: Path, overrides: Sequence[str], domain: str | None, out: Path
) -> None:
    if out.suffix.lower() != ".npz":
        raise UserError(f"--out must name an .npz file, not {out}")
    refuse_existing(out)
    with terminal():
        model = load(folder)
        samples = model._accept(model._files(source, overrides), None, domain)
        feed = model._feed(samples)
        features, matrices = (
            model._read(feed, lambda e: e.features),
            model._read(feed, lambda e: e.spd),
        )
    content = io.BytesIO()
    np.savez(content, features=features, spd=matrices, samples=samples.names, labels=samples.labels)
    write_atomically(out, content.getvalue())
    print(out)


def adapt(
    folder: Path, source: Path, overrides: Sequence[str], domain: str | None, out: Path
) -> None:
    refuse_existing(out, for_folder=True)
    with terminal():
        model = load(folder)
        samples = model._files(source, overrides)
        unnamed = (samples.domains == "").all()
        model.adapt(samples, domain=domain or (source.stem if unnamed else None)).save(out)
    print(out)
