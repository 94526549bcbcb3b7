"""`riemcl predict`, `embed` and `adapt`: a saved model meets new files."""

import io
import sys
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from riemcl.cli.display import terminal
from riemcl.errors import UserError
from riemcl.model.inputs import accept, read_files, require_known_domains
from riemcl.model.model import load
from riemcl.model.parts import answers_of, features_of, matrices_of
from riemcl.storage import csv_text, refuse_existing, write_atomically


def predict(
    folder: Path, source: Path, overrides: Sequence[str], domain: str | None, out: Path | None
) -> None:
    if out:
        refuse_existing(out)
    with terminal():
        model = load(folder)
        samples = read_files(model, source, overrides)
        samples = accept(model, samples, None, domain)
        require_known_domains(model, samples)
        answers = answers_of(model, samples)
    predicted = model.task.decide(answers).tolist()
    probabilities = answers.reshape(len(samples), -1)[:, : len(model.classes)]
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
        samples = accept(model, read_files(model, source, overrides), None, domain)
        require_known_domains(model, samples)
        features, matrices = (
            features_of(model, samples),
            matrices_of(model, samples),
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
        samples = read_files(model, source, overrides)
        unnamed = (samples.domains == "").all()
        model.adapt(samples, domain=domain or (source.stem if unnamed else None)).save(out)
    print(out)
