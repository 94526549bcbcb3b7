"""`riemcl sweep`, from a config to a finished folder."""

import logging
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from riemcl.config.reading import Source, read_config, to_yaml
from riemcl.config.resolving import resolve_config
from riemcl.errors import UserError
from riemcl.experiment.completing import prepare
from riemcl.experiment.folder import RunFolder, choose_folder, claim, settings_for
from riemcl.experiment.runs import Result
from riemcl.storage import write_atomically
from riemcl.sweep.cluster import check_address, connected
from riemcl.sweep.dispatch import Dispatcher
from riemcl.sweep.ledger import Ledger
from riemcl.sweep.plan import Plan
from riemcl.sweep.settings import read_sweep
from riemcl.sweep.table import tabulate, trials_csv
from riemcl.training.job import Progress

logger = logging.getLogger("riemcl")


def run_sweep(
    config: Source,
    overrides: Sequence[str] = (),
    out: str | Path | None = None,
    resume: bool = False,
    *,
    address: str | None = None,
    progress: Progress | None = None,
) -> Result:
    """In each fold, picks a point of `sweep.space` on validation splits, refits it, and scores the test part once.

    Ray starts on this machine alone, unless `address` names a running cluster.
    """
    settings = read_config(config, overrides)
    sweep = read_sweep(resolve_config(settings, {}).sweep)
    path = choose_folder(out, config, resume)
    check_address(address)
    settings = settings_for(path, settings) | {"sweep": None}
    base = prepare(settings)
    if base.config.device.startswith("cuda:"):
        raise UserError(
            "device: Ray hands each trial its GPU, so use cuda, and choose with CUDA_VISIBLE_DEVICES"
        )
    plan = Plan(settings, base, sweep, Ledger(path))
    for point in plan.selections[0].points:
        if point.experiment is None:
            logger.info("Skipped: %s: %s", point, point.reason)
    swept = replace(
        base, config=base.config.model_copy(update={"sweep": sweep.model_dump(mode="json")})
    )
    with claim(path, swept, "sweep", resume) as folder:
        dispatcher = Dispatcher(plan, folder, progress or Progress())
        if not dispatcher.finished:
            _execute(dispatcher, plan, address)
        return _finish(plan, folder)


def _execute(dispatcher: Dispatcher, plan: Plan, address: str | None) -> None:
    with connected(address) as scratch:
        from riemcl.sweep.tuning import run_on_tune, share_of

        share = share_of(plan.sweep, plan.base.config.device, may_grow=address is not None)
        logger.info("Running %d trial(s) at a time", share.slots)
        run_on_tune(dispatcher, share, scratch)


def _finish(plan: Plan, folder: RunFolder) -> Result:
    summary, best = tabulate(plan)
    assert best.experiment is not None
    write_atomically(folder.path / "trials.csv", trials_csv(summary))
    write_atomically(folder.path / "best.yaml", to_yaml(best.experiment.config.plain()))
    results = [saved for fold in plan.folds if (saved := folder.finished_fold(fold.number))]
    result = Result(folder.path, folder.finish(results, sweep=summary))
    plan.ledger.drop_pretrainings()
    if best.values:
        counts = Counter(trial["status"] for trial in summary["trials"])
        logger.info(
            "Trials: %s", ", ".join(f"{count} {status}" for status, count in counts.items())
        )
        logger.info("Best over all folds, in %s: %s", folder.path / "best.yaml", best)
    return result
