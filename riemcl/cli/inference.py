"""`riemcl predict`, `embed` and `adapt`: a saved model meets new files."""

import io
import sys
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np

from riemcl.cli.display import terminal
from riemcl.errors import UserError
from riemcl.inference.distance import answers_and_distances
from riemcl.inference.inputs import accept, read_files, read_windows, require_known_domains
from riemcl.inference.model import load
from riemcl.model.parts import features_of, main_branch, matrices_of
from riemcl.storage import csv_text, refuse_existing, write_atomically


def predict(
    folder: Path,
    source: Path,
    overrides: Sequence[str],
    domain: str | None,
    out: Path | None,
    device: str,
    *,
    step: float | None = None,
    whole: bool = False,
    timeline: Path | None = None,
) -> None:
    if timeline and (timeline.suffix.lower() != ".png" or timeline == out):
        raise UserError(f"--timeline must name a .png file of its own, not {timeline}")
    if whole and step is not None:
        raise UserError("--whole cuts no windows, so it takes no --step")
    for path in filter(None, (out, timeline)):
        refuse_existing(path)
    with terminal():
        model = load(folder, device)
        read = read_files if whole else partial(read_windows, step=step)
        samples = read(model, source, overrides)
        samples = accept(model, samples, None, domain)
        require_known_domains(model, samples)
        if timeline and samples.spans is None:
            raise UserError(f"--timeline needs a long recording, but {source} holds cut samples")
        answers, distances = answers_and_distances(model, samples)
        if timeline:
            from riemcl.cli.timeline import timeline_png

            unit = "seconds" if samples.sfreq or main_branch(model).sizes.sfreq else "time points"
            write_atomically(
                timeline, timeline_png(samples, answers, model.classes, distances, unit)
            )
    columns = [("sample", samples.names), ("predicted", model.task.decide(answers))]
    columns += [(f"p_{name}", answers[:, code]) for code, name in enumerate(model.classes)]
    if samples.spans is not None:
        columns += [("start", samples.spans[:, 0]), ("end", samples.spans[:, 1])]
    if samples.sources is not None:
        columns.append(("recording", samples.sources))
    if distances is not None:
        columns.append(("distance", distances.round(4)))
    rows = zip(*(values.tolist() for _, values in columns), strict=True)
    text = csv_text([[name for name, _ in columns], *rows])
    if out:
        write_atomically(out, text)
    sys.stdout.write(f"{out}\n" if out else text)


def embed(
    folder: Path, source: Path, overrides: Sequence[str], domain: str | None, out: Path, device: str
) -> None:
    if out.suffix.lower() != ".npz":
        raise UserError(f"--out must name an .npz file, not {out}")
    refuse_existing(out)
    with terminal():
        model = load(folder, device)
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
