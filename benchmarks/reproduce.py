"""Runs the experiments of docs/results.md on the data at hand, and writes their tables and figures.

Each fold of each variant is stored as it ends, so running this again continues where it stopped.
"""

import argparse
import json
import os
import warnings
from concurrent.futures import ProcessPoolExecutor
from dataclasses import asdict
from functools import lru_cache
from multiprocessing import get_context
from pathlib import Path
from urllib.parse import quote

import few_labels
import labelling
import pretraining
import sessions
from experiments import GROUPS
from figures import draw_all
from tables import Results, markdown

from riemcl.config.reading import read_config
from riemcl.errors import UserError
from riemcl.evaluation.results import FoldResult
from riemcl.experiment.plan.completing import prepare
from riemcl.experiment.plan.experiment import Experiment
from riemcl.experiment.run.runs import folds_of
from riemcl.experiment.run.scoring import evaluate_fold
from riemcl.job import Checkpoints, Job
from riemcl.storage import write_atomically, write_json


@lru_cache(maxsize=8)
def _experiment(group: str, name: str, variant: str, data: Path) -> Experiment:
    family = GROUPS[group][name]
    return prepare(read_config(family.config or {}, family.settings(variant, data)))


def _run_fold(group: str, name: str, number: int, data: Path, out: Path) -> dict[str, FoldResult]:
    warnings.simplefilter("ignore")
    results, held = {}, {}
    for variant in GROUPS[group][name].variants:
        experiment = _experiment(group, name, variant, data)
        path = out / group / quote(f"{name} {variant} {number}.json", safe=" ,()")
        stored = json.loads(path.read_text("utf-8")) if path.exists() else {}
        if stored.get("config") != experiment.config.plain():
            job = Job(experiment.config.seed, number, Checkpoints(held=held))
            result, _ = evaluate_fold(experiment, folds_of(experiment)[number], job)
            held = {
                stage: state for stage, state in job.checkpoints.held.items() if stage == "pretrain"
            }
            write_json(
                path, stored := {"config": experiment.config.plain(), "fold": asdict(result)}
            )
            print(f"{group}: {name} {variant}, fold {number}: {result.seconds:.0f} s", flush=True)
        results[variant] = FoldResult(**stored["fold"])
    return results


def _labelling(data: Path, options: argparse.Namespace) -> str:
    wanted = [
        one for one in labelling.SETS if any(part in f"labelling/{one}" for part in options.only)
    ]
    names = [name for name in wanted if (data / "suite" / f"{name}.npz").exists()]
    return f"\n## labelling\n\n{labelling.table(data / 'suite', names)}" if names else ""


def _few_labels(data: Path, options: argparse.Namespace) -> str:
    is_wanted = any(part in "few_labels" for part in options.only)
    if not (is_wanted and all((data / "suite" / f"{one}.npz").exists() for one in few_labels.SETS)):
        return ""
    found = few_labels.table(data / "suite", options.out / "few_labels", list(few_labels.VARIANTS))
    return f"\n## few and wrong labels\n\n{found}"


def _pretraining(data: Path, options: argparse.Namespace) -> str:
    if not (any(part in "pretraining" for part in options.only) and (data / "field").exists()):
        return ""
    sets, methods = list(pretraining.WINDOWS), list(pretraining.METHODS)
    found = pretraining.table(data / "field", options.out.absolute() / "pretraining", sets, methods)
    return f"\n## pretraining\n\n{found}"


def _sessions(data: Path, options: argparse.Namespace) -> str:
    if not (any(part in "sessions" for part in options.only) and (data / "field").exists()):
        return ""
    return f"\n## sessions\n\n{sessions.table(data, options.out / 'sessions', list(sessions.SETS))}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "data",
        type=Path,
        help="holds suite/, field/, virus/, eth80.npz, fpha.npz, hdm05_11.npz and ssvep.npz",
    )
    parser.add_argument("--out", type=Path, default=Path("runs/reproduce"))
    parser.add_argument(
        "--only",
        nargs="+",
        default=[""],
        help="parts of names, such as symcl or one_network/FPHA",
    )
    parser.add_argument("--workers", type=int, default=os.cpu_count())
    options = parser.parse_args()
    os.environ["OMP_NUM_THREADS"] = "1"  # for the workers
    data, pending = options.data.absolute(), {}
    with ProcessPoolExecutor(options.workers, mp_context=get_context("spawn")) as pool:
        for group, name in (
            (group, name) for group, families in GROUPS.items() for name in families
        ):
            if any(part in f"{group}/{name}" for part in options.only):
                try:
                    folds = folds_of(
                        _experiment(group, name, next(iter(GROUPS[group][name].variants)), data)
                    )
                except UserError as error:
                    print(f"{group}: {name} is left out: {error}")
                    continue
                pending[group, name] = [
                    pool.submit(_run_fold, group, name, f.number, data, options.out) for f in folds
                ]
        results: Results = {
            (*key, variant): [future.result()[variant] for future in futures]
            for key, futures in pending.items()
            for variant in futures[0].result()
        }
    tables = markdown(results) + "".join(
        part(data, options) for part in (_few_labels, _pretraining, _labelling, _sessions)
    )
    write_atomically(options.out / "tables.md", tables)
    draw_all(results, options.out)
    print(options.out / "tables.md")


if __name__ == "__main__":
    main()
