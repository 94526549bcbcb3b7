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
from riemcl.evaluation import baselines
from riemcl.experiment.completing import prepare
from riemcl.experiment.fitting import fit_model
from riemcl.experiment.runs import folds_of
from riemcl.training.job import Job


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
    labels, train, test = (
        fitted.trainer.labels,
        fitted.trainer.feed,
        fitted.model._feed(experiment.samples[fold.test]),
    )
    truth = test.samples.codes(fitted.model.classes)
    X, queries = (
        torch.cat([x.dense() for x, _ in feed.inputs()]).numpy() for feed in (train, test)
    )

    def ours(name: str) -> np.ndarray:
        asked = list(test.matrices(np.arange(len(test))))
        if name == "tangent":
            return baselines.tangent(
                list(train.matrices(np.arange(len(train)))), labels, asked, "aim"
            )
        return baselines.mdm(
            (list(train.matrices(np.flatnonzero(labels == c))) for c in np.unique(labels)),
            asked,
            "aim",
        )

    print(
        "| baseline | riemcl, s | pyRiemann, s | times faster | target | accuracy of each | same predictions |"
    )
    print("|---|---|---|---|---|---|---|")
    warnings.simplefilter("ignore")
    for name, peer, target in (("tangent", TSClassifier(), 4), ("mdm", MDM(), 30)):
        our_time, our_classes = _timed(lambda name=name: ours(name))
        their_time, their_classes = _timed(lambda peer=peer: peer.fit(X, labels).predict(queries))
        ratio = their_time / our_time
        print(
            f"| {name} | {our_time:.1f} | {their_time:.0f} | {ratio:.1f} | {target}{', missed' * (ratio < target)} | "
            f"{(our_classes == truth).mean():.1%} / {(their_classes == truth).mean():.1%} | "
            f"{(our_classes == their_classes).sum()} of {len(truth)} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
