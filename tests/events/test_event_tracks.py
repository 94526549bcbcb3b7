import numpy as np
import pandas as pd
import pytest

from riemcl.data.reading import read_samples


def test_a_table_is_one_track_across_labels_and_parts_at_gaps_and_recordings():
    values = np.random.default_rng(0).standard_normal((200, 2)).round(4)
    table = pd.DataFrame(values, columns=["x", "y"])
    table["time"] = np.r_[0:100, 150:200, 0:50] / 10
    table["label"] = np.repeat(["sit", "fall", "", "walk", "walk", "sit"], [45, 5, 20, 30, 50, 50])
    table["subject"] = np.repeat(["a", "b"], [150, 50])
    table.to_csv("long.csv", index=False)

    samples = read_samples({"path": "long.csv", "window": 2})

    assert [dict(track.labels) for track in samples.tracks] == [
        {0: "sit", 45: "fall", 50: "", 70: "walk"},
        {0: "walk"},
        {0: "sit"},
    ]
    assert [track.times[0] for track in samples.tracks] == [0, 15, 0]
    np.testing.assert_allclose(np.concatenate([track.values for track in samples.tracks]), values)
    for index, (track, start, _, _) in enumerate(samples.places.tolist()):
        window = samples.tracks[track].values[start : start + 20]
        np.testing.assert_array_equal(window, samples.recording(index))
    rows = samples.places["end"] - samples.places["first"]
    assert np.bincount(samples.places["track"], rows).tolist() == [100, 50, 50]


def test_eeg_tracks_are_filtered_as_their_windows_and_part_at_bad_stretches():
    mne = pytest.importorskip("mne")
    signal = 1e-5 * np.random.default_rng(0).standard_normal((2, 2000))
    raw = mne.io.RawArray(signal, mne.create_info(["C3", "C4"], 100, "eeg"), verbose="error")
    raw.set_annotations(mne.Annotations([0, 5, 10], [5, 12, 2], ["wake", "sleep", "BAD_move"]))
    raw.save("night_raw.fif", verbose="error")

    samples = read_samples({"path": "night_raw.fif", "window": 1, "band": [4, 20], "resample": 50})

    assert [dict(track.labels) for track in samples.tracks] == [
        {0: "wake", 250: "sleep"},
        {0: "sleep", 250: ""},
    ]
    assert [(track.times[0], len(track.values)) for track in samples.tracks] == [
        (0, 500),
        (12, 400),
    ]
    for index, (track, start, _, _) in enumerate(samples.places.tolist()):
        window = samples.tracks[track].values[start : start + 50]
        np.testing.assert_array_equal(window, samples.recording(index))
