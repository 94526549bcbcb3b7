"""Scores `auto` on twelve sets of signals beside its peers, for the table of docs/auto.md.

Each run is kept as it ends, so running this again continues where it stopped.
"""

import argparse
import warnings
from dataclasses import dataclass
from pathlib import Path

import numpy as np

import riemcl


@dataclass(frozen=True)
class Case:
    """`recorded` has the peers' scores from separate runs of aeon 1.6 and pyRiemann 0.12.

    They are MiniRocket with a ridge classifier, and the tangent classifier: the better of plain
    and recentred, or on xDAWN covariances for P300.
    """

    recorded: tuple[float, float]
    sfreq: float | None = None
    layout: str = "channels_time"
    by_subject: bool = False
    positive: bool = False  # whether it has rare targets, and is scored by ROC AUC


ARCHIVE = {
    "epilepsy": Case((100.0, 84.8)),
    "handwriting": Case((51.8, 11.3)),
    "libras": Case((91.7, 44.4)),
    "natops": Case((94.4, 85.6)),
    "racket_sports": Case((85.5, 65.8)),
    "scp1": Case((91.8, 55.3)),
}
CASES = ARCHIVE | {
    "msr_action3d": Case((85.0, 83.5), layout="time_channels"),
    "motionsense": Case((95.2, 83.5), 50),
    "myo": Case((70.6, 74.2), 200),
    "physionet": Case((50.0, 58.3), 80),
    "imagery": Case((38.0, 43.6), 62.5, by_subject=True),
    "p300": Case((80.5, 92.9), 62.5, by_subject=True, positive=True),
}


def _files(source: Path, case: Case, out: Path) -> list[Path]:
    """The set's file, or one for each subject."""
    if not case.by_subject:
        return [source]
    arrays = dict(np.load(source))
    subjects = arrays.pop("groups")
    paths = {one: out / f"{source.stem}-{one}.npz" for one in np.unique(subjects)}
    for subject, path in paths.items():
        np.savez(path, **{key: values[subjects == subject] for key, values in arrays.items()})
    return list(paths.values())


def _run(path: Path, case: Case, seed: int, baselines: list[str], out: Path) -> riemcl.Result:
    data = {"path": str(path), "layout": case.layout, "sfreq": case.sfreq}
    folder = out / "-".join([path.stem, str(seed), *baselines])
    config = {"data": data, "seed": seed, "baselines": baselines}
    return riemcl.run(config, out=folder, resume=folder.exists())


def _score(result: riemcl.Result, method: str, case: Case) -> float:
    return 100 * result.scores[method]["roc_auc" if case.positive else "accuracy"]["mean"]


def _mean_and_spread(scores: np.ndarray) -> str:
    spread = f" ± {scores.std(ddof=1):.1f}" if len(scores) > 1 else ""
    return f"{scores.mean():.1f}{spread}"


def table(data: Path, out: Path, names: list[str], seeds: int = 3, peers: bool = True) -> str:
    """Markdown. With `peers`, the first seed's runs also fit them on the same folds."""
    out.mkdir(parents=True, exist_ok=True)
    lines = [
        "| set | `auto` | MiniRocket | pyRiemann | lead | calibration error | peers in this run |",
        "|---" * 7 + "|",
    ]
    scores, errors = {}, {}
    for name in names:
        case = CASES[name]
        files = _files(data / f"{name}.npz", case, out)
        rivals = ["minirocket", "xdawn" if case.positive else "tangent"] if peers else []
        runs = [
            [_run(path, case, seed, [] if seed else rivals, out) for path in files]
            for seed in range(seeds)
        ]
        scores[name] = np.mean([[_score(one, "model", case) for one in own] for own in runs], 1)
        errors[name] = np.mean([one["calibration"]["error"] for own in runs for one in own])
        beside = ", ".join(
            f"`{rival}` {np.mean([_score(one, rival, case) for one in runs[0]]):.1f}"
            for rival in rivals
        )
        lines.append(_row(name, [name], scores, errors) + f" {beside} |")
        print(lines[-1], flush=True)
    for title, members in (("**the archive's six**", ARCHIVE), ("**all twelve**", CASES)):
        if set(members) <= set(scores):
            lines.append(_row(title, list(members), scores, errors) + " |")
    return "\n".join(lines) + "\n"


def _row(
    title: str, names: list[str], scores: dict[str, np.ndarray], errors: dict[str, float]
) -> str:
    own = np.mean([scores[name] for name in names], 0)
    recorded = np.array([CASES[name].recorded for name in names])
    cells = [
        title,
        _mean_and_spread(own),
        *(f"{score:.1f}" for score in recorded.mean(0)),
        f"{own.mean() - recorded.max(1).mean():+.1f}",
        f"{np.mean([errors[name] for name in names]):.3f}",
    ]
    return f"| {' | '.join(cells)} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="holds epilepsy.npz and the other eleven")
    parser.add_argument("--out", type=Path, default=Path("runs/reproduce/suite"))
    parser.add_argument("--only", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--peers", action=argparse.BooleanOptionalAction, default=True)
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    print(table(options.data.absolute(), options.out, options.only, options.seeds, options.peers))


if __name__ == "__main__":
    main()
