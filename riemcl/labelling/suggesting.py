"""`suggest`: the unlabelled samples whose labels would teach most."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from riemcl.config.reading import Source, read_config
from riemcl.config.resolving import split_protocol
from riemcl.config.schema import Config
from riemcl.data.relatives import originals
from riemcl.data.samples import Samples
from riemcl.data.task import Task
from riemcl.errors import UserError, warn
from riemcl.evaluation.folds import selected
from riemcl.evaluation.leaks import apart_from
from riemcl.experiment.cautions import naming_breakdowns
from riemcl.experiment.plan.completing import complete, prepare
from riemcl.experiment.plan.experiment import Experiment
from riemcl.job import Job, Progress
from riemcl.labelling.features import frozen_branches, kernel_of, label_free
from riemcl.labelling.held_out import problem_for
from riemcl.labelling.lists import Columns, Outputs, whereabouts
from riemcl.labelling.picking import informative, representative
from riemcl.training.ridge.problem import Problem
from riemcl.training.validation import ranks_within

logger = logging.getLogger("riemcl")

MOST_SUGGESTIONS = 1000
# Every branch has a kernel of all samples that are considered.
_MOST_CANDIDATES, _MOST_LABELLED = 2000, 1000
# So many labels must repeat that of their domain before it counts as more than chance.
_FEWEST_REPEATS = 3


def _training_part(experiment: Experiment) -> Samples:
    samples = experiment.samples
    rows = selected(samples, split_protocol(experiment.config.protocol)[1])
    if samples.is_train is not None:
        is_train = samples.is_train[rows]
        rows = apart_from(samples, rows[is_train], rows[~is_train])
    return samples[rows]


def _considered(samples: Samples, job: Job) -> Samples:
    """The labelled samples, and the others less their copies. Of very many, a random share."""
    rng, first = job.rng("considered"), originals(samples.magnitudes, samples.recording)
    known = rng.permutation(np.flatnonzero(samples.labelled))
    if not samples.has_numbers:  # so that no class is lost
        known = known[ranks_within(samples.labels[known]).argsort(kind="stable")]
    new = rng.permutation(np.setdiff1d(first, first[known]))
    return samples[np.union1d(known[:_MOST_LABELLED], new[:_MOST_CANDIDATES])]


def _with_features(experiment: Experiment) -> Experiment:
    """Its own branches or, if they need labels to learn their features, those of `auto`."""
    if frozen := label_free(experiment):
        return frozen
    logger.info("This recipe learns its features from labels, so those of `auto` choose")
    settings = experiment.config.plain()
    kept = {key: settings[key] for key in ("data", "task", "seed", "device")}
    return _with_features(complete(kept, experiment.samples))


def problem_if_any(samples: Samples, job: Job) -> Problem | None:
    """The labelled samples' problem, unless they have only one class or number."""
    if len(np.unique(samples.labels[samples.labelled])) < 2:
        return None
    return problem_for(Task.of(samples).targets(samples), samples, job)


def _domains_to_ignore(samples: Samples, config: Config) -> np.ndarray:
    """One for all where `recenter` is off, or labels show that a domain, such as a patient, has one class."""
    known = samples[samples.labelled]
    pairs = set(zip(known.domains.tolist(), known.labels.tolist(), strict=True))
    domains = len(set(known.domains.tolist()))
    tell_the_class = len(pairs) == domains <= len(known) - _FEWEST_REPEATS
    return samples.domains if config.recenter and not tell_the_class else np.zeros(len(samples))


def _picks(experiment: Experiment, samples: Samples, count: int, job: Job) -> np.ndarray:
    if len(samples) == 1:
        return np.arange(1)
    experiment = _with_features(experiment)
    learners = frozen_branches(experiment, samples, job)
    kernels = [kernel_of(learner, np.arange(len(samples))) for learner in learners.values()]
    labelled = np.flatnonzero(samples.labelled)
    domains = _domains_to_ignore(samples, experiment.config)
    if not len(labelled):
        return representative(kernels, domains, count)
    return informative(kernels, domains, labelled, problem_if_any(samples, job), count)


@naming_breakdowns()
def suggest(
    config: Source,
    overrides: Sequence[str] = (),
    out: str | Path | None = None,
    *,
    count: int = 20,
    sheet: str | Path | None = None,
    progress: Progress | None = None,
) -> Columns:
    """Lists unlabelled samples that are worth a label, the most useful first.

    Without any labels they are typical ones. After that they lie where the model is unsure, and
    differ from each other. The test part of a given split is neither listed nor looked at.

    Args:
        config: A file, the name of a shipped config, or a mapping.
        overrides: Settings as `dotted.key=value`.
        out: A new CSV file for the list. Once its labels are filled in, it works as `data.table`.
        count: How many to list, at most 1000.
        sheet: A new PNG file that shows the samples, if they are images.
        progress: Hears how far the work is.

    Returns:
        Columns (count,) by name: `sample`, and an empty `label`. Windows also have `start`, `end`
        and `recording`.

    Examples:
        >>> import numpy as np, riemcl
        >>> np.savez("pool.npz", X=np.random.default_rng(0).standard_normal((40, 2, 32)))
        >>> len(riemcl.suggest("light", ["data.path=pool.npz"], count=5)["sample"])
        5
    """
    if not 1 <= count <= MOST_SUGGESTIONS:
        raise UserError(f"--count must be from 1 to {MOST_SUGGESTIONS}, not {count}")
    outputs = Outputs.of(out, sheet)
    experiment = prepare(read_config(config, overrides) | {"sweep": None})
    if experiment.samples.labelled.all():  # then −1 marks what is still to be labelled
        experiment = replace(experiment, samples=experiment.samples.with_minus_one(is_class=False))
    outputs.check(experiment.samples)
    job = Job(experiment.config.seed, progress=progress or Progress())
    samples = _considered(_training_part(experiment), job)
    where = "" if experiment.samples.is_train is None else " in the training part"
    if not (available := int((~samples.labelled).sum())):
        example = f", such as '{samples.labels[0]}'" if len(samples) else ""
        raise UserError(f"there is nothing to suggest: every sample{where} has a label{example}")
    if available < count:
        warn(f"only {available} distinct samples{where} have no label, so all of them are listed")
    listed = samples[_picks(experiment, samples, min(count, available), job)]
    columns = {"sample": listed.names, "label": np.full(len(listed), "")} | whereabouts(listed)
    outputs.write(columns, listed, [f"line {row + 2}" for row in range(len(listed))])
    return columns
