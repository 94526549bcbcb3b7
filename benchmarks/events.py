"""Events on continuous recordings: python benchmarks/events.py DIR [CONFIG] [ROW...] [KEY=VALUE...]

DIR/field holds hapt.npz and emg_gestures.npz, with `X` (steps, channels), `scale`, `sfreq`, `classes`,
`channels`, and `y`, `recording` and `subject` for each step. Each becomes a long table, of which every
second subject is tested. CONFIG is `auto` by default. A ROW is a set's name, alone or followed by
`:shuffled` or `:thinned`; the default is all six.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import riemcl
from riemcl.data.bouts import Bouts
from riemcl.evaluation.events import EVENT_SCORES, Tally

WINDOWS = {"hapt": 128, "emg_gestures": 52}  # rows
# The class that each set mistakes most often for another, and the share of the labelled time that it keeps.
THINNED, SHARE = {"hapt": "sitting", "emg_gestures": "rest"}, 0.05


def long_table(path: Path) -> tuple[pd.DataFrame, float]:
    archive = np.load(path)
    table = pd.DataFrame(archive["X"] * archive["scale"], columns=archive["channels"])
    is_tested = np.isin(archive["subject"], np.unique(archive["subject"])[1::2])
    table = table.assign(
        label=np.append(archive["classes"], "")[archive["y"]],
        subject=archive["subject"],
        recording=archive["recording"],
        split=np.where(is_tested, "test", "train"),
    )
    return table, float(archive["sfreq"])


def bout_of_each_row(table: pd.DataFrame) -> np.ndarray:
    tags = table[["label", "recording"]]
    return (tags != tags.shift()).any(axis=1).cumsum().to_numpy() - 1


def shuffled(table: pd.DataFrame) -> pd.DataFrame:
    """Each recording's bouts in a random order."""
    bouts = bout_of_each_row(table)
    places = np.random.default_rng(0).permutation(bouts.max() + 1)[bouts]
    return table.iloc[np.lexsort((places, table.recording))].reset_index(drop=True)


def thinned(table: pd.DataFrame, name: str) -> pd.DataFrame:
    """With the ends of that class's bouts cut off, so that it is both rare and short."""
    is_own, bouts = table.label == name, table.groupby(bout_of_each_row(table))
    others = ((table.label != "") & ~is_own).sum()
    kept = SHARE / (1 - SHARE) * others / is_own.sum()
    is_early = bouts.cumcount() < kept * bouts.label.transform("size")
    return table[~is_own | is_early].reset_index(drop=True)


def recordings_of(model: riemcl.Model, table: pd.DataFrame):
    """Each test recording's signal, true bouts and subject."""
    for _, own in table[table.split == "test"].groupby("recording"):
        codes = pd.Index(model.classes).get_indexer(own.label)
        truth = Bouts.of(np.arange(len(own) + 1), codes)
        yield own[model.channels].to_numpy(), truth, own.subject.iloc[0]


def scores_text(tallies: list[Tally]) -> str:
    scores = Tally(*sum(tally.counts() for tally in tallies)).scores()
    return ", ".join(f"{100 * scores[name]:.1f}" for name in EVENT_SCORES)


def streamed(
    model: riemcl.Model, table: pd.DataFrame, rate: float, step: int, context: bool
) -> str:
    """Each answer is scored on the rows that its window added. A delay runs from a bout's start."""
    tallies, delays = [], []
    for signal, truth, subject in recordings_of(model, table):
        stream = model.stream(step / rate, context=context, domain=subject)
        codes = stream.push(signal).argmax(1)
        given = np.round(stream.spans[:, 1] * rate).astype(int)
        tallies.append(Tally.of(truth, Bouts.of(np.r_[0, given], codes), len(model.classes)))
        for first, end, code in zip(*truth.known(), strict=True):
            right = given[(given > first) & (given <= end + step) & (codes == code)]
            delays.append((right[0] - first) / rate if len(right) else np.nan)
    low, median, high = np.nanquantile(delays, [0.1, 0.5, 0.9])
    return (
        f"{scores_text(tallies)}; delay {median:.1f} s ({low:.1f} to {high:.1f}), "
        f"{100 * np.isnan(delays).mean():.0f}% of the bouts never named"
    )


def segmented(model: riemcl.Model, table: pd.DataFrame, rate: float) -> str:
    tallies = []
    for signal, truth, subject in recordings_of(model, table):
        events = model.segment(signal, domain=subject)
        edges = np.round(np.r_[events.start, events.end.max()] * rate)
        found = Bouts.of(edges, pd.Index(model.classes).get_indexer(events.label))
        tallies.append(Tally.of(truth, found, len(model.classes)))
    return scores_text(tallies)


def print_row(root: Path, config: str, row: str, overrides: list[str]) -> None:
    name, _, change = row.partition(":")
    table, rate = long_table(root / "field" / f"{name}.npz")
    if change:
        table = shuffled(table) if change == "shuffled" else thinned(table, THINNED[name])
    settings = [f"data.sfreq={rate}", f"data.window={WINDOWS[name] / rate}", "baselines=[]"]
    with tempfile.TemporaryDirectory() as folder:
        settings += ["explain=false", *overrides]
        result = riemcl.run(config, settings, Path(folder, "run"), data=table)
        model = riemcl.load(Path(folder, "run", "folds", "0", "model"))
    events = result["events"]
    print(f"{row}{', adapted to the test subjects' * result['transductive']}")
    for method, scores in events["scores"].items():
        cells = [
            "{:.1f} ({:.1f} to {:.1f})".format(*100 * np.r_[own["mean"], own["interval"]])
            for own in scores.values()
        ]
        if change == "thinned":
            tally = Tally(**{key: np.array(own) for key, own in events["tallies"][method].items()})
            code = events["classes"].index(THINNED[name])
            bouts = 2 * tally.found[code] / (tally.bouts[code] + tally.events[code])
            cells.append(
                f"{THINNED[name]} {100 * tally.step_f1_by_class[code]:.1f}, {100 * bouts:.1f}"
            )
        print(f"  {method}: {', '.join(cells)}", flush=True)
    if not change:
        print(f"  tested on shuffled bouts: {segmented(model, shuffled(table), rate)}")
        for context in (True, False):
            found = streamed(model, table, rate, WINDOWS[name] // 2, context)
            print(f"  stream, context={context}: {found}", flush=True)


def main(root: Path, config: str = "auto", *arguments: str) -> None:
    every = [name + change for name in WINDOWS for change in ("", ":shuffled", ":thinned")]
    print("Step F1 and segment F1 in %, with 95% intervals over the test subjects")
    for row in [one for one in arguments if "=" not in one] or every:
        print_row(root, config, row, [one for one in arguments if "=" in one])


if __name__ == "__main__":
    main(Path(sys.argv[1]), *sys.argv[2:])
