"""The affine-invariant baselines on one fold of Virus (400×400), against pyRiemann."""

import argparse
import time
import warnings
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from pyriemann.classification import MDM, TSClassifier

from riemcl.config.reading import read_config
from riemcl.experiment.fit.fitting import fit_model
from riemcl.experiment.plan.completing import prepare
from riemcl.experiment.run.baselines import BaselineFold
from riemcl.experiment.run.runs import folds_of
from riemcl.job import Job
from riemcl.model.parts import main_branch


def _timed(predict: Callable[[], np.ndarray]) -> tuple[float, np.ndarray]:
    began = time.perf_counter()
    predicted = predict()
    return time.perf_counter() - began, predicted


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("virus", type=Path, help="the folder of the Virus images")
    overrides = [
        f"data.path={parser.parse_args().virus}",
        "pretrain.epochs=0",
        "descriptor={name: covariance}",
    ]
    experiment = prepare(read_config("symcl_virus", overrides))
    fold = folds_of(experiment)[0]
    fitted = fit_model(experiment, experiment.samples[fold.train], Job(0))
    test = experiment.samples[fold.test]
    labels, truth = fitted.targets.values, test.codes(fitted.model.classes)
    feeds = fitted.feeds["main"], main_branch(fitted.model).feed(test)
    X, queries = (torch.cat([x.dense() for x, _ in feed.inputs()]).numpy() for feed in feeds)
    contest = BaselineFold(fitted, fitted.model, test, fitted.model.predict_proba(test))

    print(
        "| baseline | riemcl, s | pyRiemann, s | times faster | accuracy of each | same predictions |"
    )
    print("|---|---|---|---|---|---|")
    warnings.simplefilter("ignore")
    for name, peer in (("tangent", TSClassifier()), ("mdm", MDM())):
        our_time, our_classes = _timed(lambda name=name: contest.answers({"name": name}).argmax(1))
        their_time, their_classes = _timed(lambda peer=peer: peer.fit(X, labels).predict(queries))
        print(
            f"| {name} | {our_time:.1f} | {their_time:.0f} | {their_time / our_time:.1f} | "
            f"{(our_classes == truth).mean():.1%} / {(their_classes == truth).mean():.1%} | "
            f"{(our_classes == their_classes).sum()} of {len(truth)} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
