"""SymCL's table 2 on Virus, and the same methods on ETH-80, all on the same splits.

Each split of each method is stored as it ends, so running this again continues where it stopped.
"""

import argparse
import json
import os
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import lru_cache
from multiprocessing import get_context
from pathlib import Path

import numpy as np

from riemcl.config.reading import read_config
from riemcl.errors import UserError
from riemcl.evaluation.folds import Fold
from riemcl.experiment.fit.fitting import fit_model
from riemcl.experiment.plan.completing import prepare
from riemcl.experiment.plan.experiment import Experiment
from riemcl.experiment.run.baselines import BaselineFold
from riemcl.experiment.run.runs import folds_of
from riemcl.inference.adapting import adapted_to_new_domains
from riemcl.job import Job
from riemcl.model.parts import answers_of
from riemcl.storage import write_atomically, write_json

SPLITS = 10
DATASETS = {
    "Virus": [
        "data={name: image_sets, size: 20}",
        "data.path=$DATA/virus",
        f"protocol={{name: per_class, train: 3, test: 2, repeats: {SPLITS}}}",
    ],
    "ETH-80": [
        "data={name: arrays}",
        "data.path=$DATA/eth80.npz",
        f"protocol={{name: per_class, train: 5, test: 5, repeats: {SPLITS}}}",
        "scale=auto",  # the recipe's ridge is absolute, and is meant for Virus
    ],
}


@dataclass(frozen=True)
class Row:
    """`scored` is "model" or a baseline's name. `published` is the paper's accuracy on Virus."""

    published: float | None
    overrides: tuple[str, ...] = ()
    scored: str = "model"
    config: str = "symcl_virus"


def _baseline(name: str, published: float | None) -> Row:
    """A baseline does not depend on the model beside it, so that is the cheapest there is."""
    cheapest = ("pretrain=null", "encoder.dims=[400, 2]", "train.penalty=1")
    return Row(published, (*cheapest, f"baselines=[{name}]"), name)


ROWS = {
    "SPDML-AIM": _baseline("spdml_aim", 40.68),
    "SPDML-Stein": _baseline("spdml_stein", 42.00),
    "GrNet": _baseline("grnet", 39.33),
    "SPDNet": _baseline("spdnet", 53.33),
    "SPDNetBN": _baseline("spdnet_bn", 36.67),
    "MRMML": _baseline("mrmml", 56.67),
    "SymNet": _baseline("symnet", 71.53),
    "GDLNet": _baseline("gdlnet", 60.00),
    "SymCL": Row(55.33, ("pretrain.losses.rml=null",)),
    "SymCL-RML": Row(56.67),
    "tangent": _baseline("tangent", None),
    "auto": Row(None, config="auto"),
}


@lru_cache(maxsize=2)
def _experiment(dataset: str, method: str, data: Path) -> Experiment:
    row = ROWS[method]
    settings = [*DATASETS[dataset], "baselines=[]", *row.overrides, "device=cpu"]
    return prepare(read_config(row.config, [s.replace("$DATA", str(data)) for s in settings]))


def _path(out: Path, dataset: str, method: str, split: int) -> Path:
    return out / dataset / f"{method} {split}.json"


def _score(experiment: Experiment, fold: Fold, scored: str) -> dict:
    """One method's accuracy, and the CPU seconds that it took to train and predict."""
    train, test = experiment.samples[fold.train], experiment.samples[fold.test]
    began = time.process_time()
    fitted = fit_model(experiment, train, Job(experiment.config.seed, fold.number))
    model = adapted_to_new_domains(fitted.model, test)
    answers = answers_of(model, test)
    if scored != "model":
        began = time.process_time()
        answers = BaselineFold(fitted, model, test, answers).answers({"name": scored})
    return {
        "seconds": time.process_time() - began,
        "accuracy": 100 * float(np.mean(model.task.decide(answers) == test.labels)),
        "samples": test.names.tolist(),
    }


def _run(dataset: str, method: str, split: int, data: Path, out: Path) -> None:
    warnings.simplefilter("ignore")
    experiment = _experiment(dataset, method, data)
    config, path = experiment.config.plain(), _path(out, dataset, method, split)
    if path.exists() and json.loads(path.read_text("utf-8"))["config"] == config:
        return
    fold = _score(experiment, folds_of(experiment)[split], ROWS[method].scored)
    write_json(path, {"config": config, **fold})
    outcome = f"{fold['accuracy']:.1f}% in {fold['seconds']:.0f} s"
    print(f"{dataset}: {method}, split {split}: {outcome}", flush=True)


def _cells(out: Path, dataset: str, method: str, splits: int, tested: dict) -> list[str]:
    """The accuracy and the seconds, from whatever is stored. `tested` collects each split's samples."""
    folds = []
    for split in range(splits):
        if (path := _path(out, dataset, method, split)).exists():
            folds.append(fold := json.loads(path.read_text("utf-8")))
            if tested.setdefault((dataset, split), fold["samples"]) != fold["samples"]:
                raise SystemExit(f"{path} was tested on other samples than the rows above it")
    if not folds:
        return ["", ""]
    accuracies = np.array([fold["accuracy"] for fold in folds])
    accuracy = f"{accuracies.mean():.1f}"
    if len(folds) > 1:
        accuracy += f" ± {accuracies.std(ddof=1):.1f}"
    if len(folds) < splits:
        accuracy += f" ({len(folds)} of {splits} splits)"
    return [accuracy, f"{np.mean([fold['seconds'] for fold in folds]):.1f}"]


def markdown(out: Path, splits: int) -> str:
    header = ["method", "published, Virus"]
    header += [title for dataset in DATASETS for title in (dataset, "CPU s a fold")]
    table, tested = [header, ["---"] * len(header)], {}
    for method, row in ROWS.items():
        cells = [method, "" if row.published is None else f"{row.published:.2f}"]
        for dataset in DATASETS:
            cells += _cells(out, dataset, method, splits, tested)
        table.append(cells)
    lines = [f"| {' | '.join(cells)} |" for cells in table]
    note = f"The first {splits} splits. GEPML is left out: we know of no source to build it from."
    return "\n".join([*lines, "", note, ""])


def write(
    data: Path,
    out: Path,
    *,
    splits: int = SPLITS,
    workers: int = 1,
    methods: tuple[str, ...] = tuple(ROWS),
    datasets: tuple[str, ...] = tuple(DATASETS),
) -> None:
    """Runs what is missing in `out`, and writes table2.md there."""
    os.environ["OMP_NUM_THREADS"] = "1"  # for the workers
    with ProcessPoolExecutor(workers, mp_context=get_context("spawn")) as pool:
        pending = {
            (dataset, method): [
                pool.submit(_run, dataset, method, split, data, out) for split in range(splits)
            ]
            for dataset in datasets
            for method in methods
        }
        for (dataset, method), futures in pending.items():
            try:
                for future in futures:
                    future.result()
            except UserError as error:
                print(f"{dataset}: {method} is left out: {error}")
    write_atomically(out / "table2.md", markdown(out, splits))
    print(out / "table2.md")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="holds virus/ and eth80.npz")
    parser.add_argument("--out", type=Path, default=Path("runs/reproduce/table2"))
    parser.add_argument(
        "--splits",
        type=int,
        default=SPLITS,
        choices=range(1, SPLITS + 1),
        help="how many of the first splits to run and show",
    )
    parser.add_argument("--workers", type=int, default=1)
    parser.add_argument("--methods", nargs="+", default=tuple(ROWS), choices=ROWS)
    parser.add_argument("--datasets", nargs="+", default=tuple(DATASETS), choices=DATASETS)
    options = vars(parser.parse_args())
    write(options.pop("data").absolute(), options.pop("out"), **options)


if __name__ == "__main__":
    main()
