"""How often `auto` claims a result on data with nothing to learn, for docs/evaluation.md."""

import argparse
import tempfile
import warnings
from pathlib import Path

import numpy as np

import riemcl

CHANNELS, LENGTH = 4, 32


def _noise(rng: np.random.Generator, count: int) -> np.ndarray:
    return rng.standard_normal((count, CHANNELS, LENGTH))


def _subjects(rng: np.random.Generator, count: int, each: int) -> dict[str, np.ndarray]:
    """Each subject mixes the channels in its own way, so it is easily recognised."""
    groups = np.repeat(np.arange(count), each)
    mixing = np.eye(CHANNELS) + 0.5 * rng.standard_normal((count, CHANNELS, CHANNELS))
    return {"X": mixing[groups] @ _noise(rng, len(groups)), "groups": groups}


def unbalanced(rng: np.random.Generator) -> dict[str, np.ndarray]:
    return {"X": _noise(rng, 100), "y": (np.arange(100) < rng.integers(10, 26)).astype(int)}


def grouped(rng: np.random.Generator) -> dict[str, np.ndarray]:
    return _subjects(rng, 6, 16) | {"y": rng.integers(rng.integers(2, 4), size=96)}


def one_class_a_subject(rng: np.random.Generator) -> dict[str, np.ndarray]:
    patients, arrays = rng.integers(4, 7), _subjects(rng, 12, int(rng.integers(3, 9)))
    return arrays | {"y": (arrays["groups"] < patients).astype(int)}


def tiny(rng: np.random.Generator) -> dict[str, np.ndarray]:
    count = int(rng.integers(8, 21))
    return {"X": _noise(rng, count), "y": np.arange(count) % 2}


def _findings(arrays: dict[str, np.ndarray]) -> tuple[float, ...]:
    with tempfile.TemporaryDirectory() as folder:
        np.savez(path := Path(folder, "data.npz"), **arrays)
        config = {"data": {"path": str(path)}, "baselines": [], "explain": False}
        result = riemcl.run(config, out=Path(folder, "run"))
    calibration = result["calibration"]
    score = result.scores["model"]["balanced_accuracy"]["mean"]
    lead = score - result["chance"]["scores"]["balanced_accuracy"]
    excess = calibration["confidence"] - calibration["accuracy"]
    return result["chance"]["above"], lead, result.scores["model"]["roc_auc"]["mean"], excess


def _row(name: str, findings: np.ndarray) -> str:
    above, lead, area, excess = findings.T
    cells = [
        f"{above.sum():.0f} of {len(above)}",
        f"{100 * lead.mean():+.1f} ± {100 * lead.std():.1f}",
        f"{100 * area.mean():.1f} ± {100 * area.std():.1f}",
        f"{excess.mean():+.3f} ± {excess.std():.3f}",
    ]
    return f"| {name.replace('_', ' ')} | {' | '.join(cells)} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--each", type=int, default=10, help="datasets of each kind")
    options, found = parser.parse_args(), []
    warnings.simplefilter("ignore")
    print("| data | above chance | balanced accuracy − chance | ROC AUC | confidence − accuracy |")
    print("|---" * 5 + "|")
    for number, kind in enumerate((unbalanced, grouped, one_class_a_subject, tiny)):
        rngs = (np.random.default_rng([number, seed]) for seed in range(options.each))
        found.append(np.array([_findings(kind(rng)) for rng in rngs]))
        print(_row(kind.__name__, found[-1]), flush=True)
    print(_row("all", np.concatenate(found)))


if __name__ == "__main__":
    main()
