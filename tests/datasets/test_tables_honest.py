"""Long tables whose subjects, classes, targets or rate could be lost on the way."""

import numpy as np
import pandas as pd
import pytest

import riemcl
from riemcl import DataWarning, UserError
from riemcl.data.reading import read_samples
from riemcl.data.samples import check_data
from riemcl.evaluation.default_protocol import protocol_for
from riemcl.evaluation.folds import make_folds


def noise(rows, **columns):
    values = np.random.default_rng(0).normal(size=(rows, 3)).round(3)
    return pd.DataFrame(values, columns=list("xyz")).assign(**columns)


def read(table, task="classification", **options):
    table.to_csv("a.csv", index=False)
    return read_samples({"path": "a.csv"} | options, task)


def folds_of(samples, **protocol):
    return make_folds(protocol_for(protocol, samples), samples, np.random.default_rng(0))


WHO = np.arange(6).repeat(128)


def trials(**columns):
    """Six subjects with two trials each, labelled by their parity."""
    return noise(768, trial=np.arange(12).repeat(64), label=WHO % 2, **columns)


@pytest.mark.parametrize(
    "columns",
    [
        {"pid": 100 + WHO},
        {"id": WHO},
        {"kg": 60.5 + WHO},
        {"wearer": np.array(list("abcdef"))[WHO], "sex": np.array(list("mmffmf"))[WHO]},
    ],
)
@pytest.mark.parametrize("options", [{}, {"channels": list("xyz")}])
def test_subjects_are_held_out_whatever_their_column_is_called(columns, options):
    with pytest.warns(DataWarning, match=f"'{next(iter(columns))}' is taken to name the subjects"):
        samples = read(trials(**columns), **options)
    assert samples.channels == ("x", "y", "z")
    assert [fold.test.tolist() for fold in folds_of(samples)] == [
        [k, k + 1] for k in range(0, 12, 2)
    ]
    again = read_samples({"path": "a.csv"} | samples.settled)
    assert again.fingerprint == samples.fingerprint


@pytest.mark.filterwarnings("ignore::riemcl.DataWarning")
def test_subjects_are_found_across_files_and_without_trials(tmp_path):
    for number, (_, rows) in enumerate(trials(wearer=WHO + 7).groupby("trial")):
        (tmp_path / "files").mkdir(exist_ok=True)
        rows.drop(columns="trial").to_csv(f"files/{number}.csv", index=False)
    assert read_samples({"path": "files"}).groups.tolist() == [str(7 + k // 2) for k in range(12)]
    in_one_run = noise(768, label=WHO // 3, wearer=np.array(list("abcdef"))[WHO])
    assert "".join(read(in_one_run, window=64).groups) == "aabbccddeeff"


@pytest.mark.filterwarnings("ignore::riemcl.DataWarning")
def test_other_columns_are_not_taken_for_subjects():
    named = np.array(["rest", "task"])[WHO % 2]
    assert read(trials(doing=named, battery=100 - np.arange(768) // 100)).groups is None
    assert read(trials(pid=WHO), group=False).groups is None
    with pytest.raises(UserError, match="'pid', 'age' may name the subjects"):
        read(trials(pid=WHO, age=np.array([30, 41, 30, 52, 60, 41])[WHO]))


BLOCKS = np.array(list("rttrrtrt"))


@pytest.mark.parametrize("subject", [{}, {"subject": "ann"}])
def test_one_subjects_blocks_are_held_out_whole(subject):
    samples = read(noise(4000, time=np.arange(4000) / 50, label=BLOCKS.repeat(500), **subject))
    block = samples.spans[:, 0] // 10
    for fold in folds_of(samples):
        assert not set(block[fold.train]) & set(block[fold.test])


def cut_windows(labels, task="classification"):
    """Windows that follow each other in one recording, as a reader of EEG gives them."""
    starts = np.arange(len(labels))
    X = np.random.default_rng(0).normal(size=(len(labels), 2, 9))
    spans = np.c_[starts, starts + 1]
    data = riemcl.Data(X, "channels_time", labels, sources=["a"] * len(labels), spans=spans)
    return check_data(data, task=task)


@pytest.mark.parametrize("blocks", [BLOCKS, BLOCKS[4:]])
def test_the_blocks_of_any_reader_are_held_out_whole(blocks):
    for fold in folds_of(cut_windows(blocks.repeat(10))):
        assert not set(fold.train // 10) & set(fold.test // 10)


def test_a_changing_target_is_held_out_in_contiguous_blocks():
    for fold in folds_of(cut_windows(np.sin(np.arange(100) / 9), "regression")):
        assert not set(fold.train // 5) & set(fold.test // 5)


def test_classes_that_were_recorded_once_cannot_be_tested():
    samples = cut_windows(BLOCKS[:2].repeat(30))
    with pytest.raises(UserError, match="Record each class at least twice"):
        folds_of(samples)
    assert len(folds_of(samples, ignore_groups=True)) == 5


def test_minus_one_is_a_number_to_predict():
    table = noise(320, trial=np.arange(5).repeat(64), target=np.arange(-1, 4).repeat(64))
    assert read(table, "regression").labels.tolist() == [-1, 0, 1, 2, 3]
    assert read(table).labelled.tolist() == [False, True, True, True, True]


def falls(rows):
    labels = np.tile(np.repeat(["walk", "fall", "sit"], [400, rows, 400]), 2)
    return noise(len(labels), time=np.arange(len(labels)) / 50, label=labels)


def test_the_window_fits_the_shortest_class():
    samples = read(falls(50))
    assert (samples.settled["window"], (samples.labels == "fall").sum()) == (1, 2)
    for table, options in ((falls(50), {"window": 2}), (falls(3), {})):
        with pytest.raises(UserError, match="No stretch labelled 'fall' is as long"):
            read(table, **options)
    with pytest.warns(DataWarning, match="'fall' .* left out"):
        assert read(falls(3)[:1200]).classes.tolist() == ["sit", "walk"]


def tones(rate, seed):
    time, labels = np.arange(2 * rate) / rate, np.arange(12) % 2
    phases = np.random.default_rng(seed).uniform(0, 7, (12, 1, 1)) + np.arange(3)
    values = np.sin(2 * np.pi * (4 + 4 * labels)[:, None, None] * time[:, None] + phases)
    table = 0.3 * noise(24 * rate) + values.reshape(-1, 3)
    return table.assign(time=np.tile(time, 12), label=labels.repeat(2 * rate))


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::riemcl.DataWarning")
def test_a_new_files_clock_outranks_the_rate_of_training():
    tones(50, 0).to_csv("train.csv", index=False)
    data = {"path": "train.csv", "sfreq": 50}
    model = riemcl.fit({"data": data, "branches": {"a": {"descriptor": "delays"}}}).model
    for unit in (1, 1000):
        tones(100, 1).eval(f"time = time * {unit}").to_csv("new.csv", index=False)
        assert model.predict("new.csv").tolist() == ["0", "1"] * 6
    with pytest.raises(UserError, match=r"data\.sfreq is 50 Hz, but .* runs at 100 Hz"):
        read(tones(100, 1), sfreq=50)


@pytest.mark.slow
@pytest.mark.parametrize("classes", [(1, 2), ("sit", "walk")])
def test_labels_may_begin_after_a_long_unlabelled_stretch(classes):
    labels = [""] * 280_000 + [name for name in classes * 2 for _ in range(5000)]
    rows = (f"{k / 100},{k % 7}.5,{k % 11},{k % 3},{label}\n" for k, label in enumerate(labels))
    with open("a.csv", "w") as file:  # noqa: PTH123
        file.writelines(["time,x,y,z,label\n", *rows])
    samples = read_samples({"path": "a.csv", "channels": list("xyz")})
    assert np.unique(samples.labels, return_counts=True)[1].tolist() == [1400, 50, 50]
