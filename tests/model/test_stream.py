import importlib.util
import sys
import tracemalloc
import warnings
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import riemcl
from riemcl import DataWarning, UserError
from riemcl.inference.drift import GainTracker

LENGTH, RATE = 50, 100
GAINS = 1 + 0.7 * np.eye(3, 4)
SINGLE = {
    "descriptor": "covariance",
    "encoder": {"name": "spdnet", "dims": [4, 4]},
    "pretrain": {"epochs": 1},
}
SEVERAL = {
    "branches": {
        "plain": {"descriptor": "covariance", "encoder": "tangent"},
        "delayed": {"descriptor": "delay_embedding", "encoder": "tangent"},
    },
    "pretrain": None,
}


def trials(y, seed):
    """(N, 4, LENGTH): each class makes one channel louder, as a drifting gain does."""
    return GAINS[y][..., None] * np.random.default_rng(seed).standard_normal((len(y), 4, LENGTH))


def fitted(folder, recipe, layout="channels_time", sfreq=RATE, **arrays):
    y = np.arange(120) % 3
    X = trials(y, 0)
    np.savez(folder / "X.npz", X=X if layout == "channels_time" else X.mT, y=y, **arrays)
    data = {"name": "arrays", "path": str(folder / "X.npz"), "layout": layout, "sfreq": sfreq}
    return model_of({"data": data} | recipe, folder / "fit")


def model_of(config, folder):
    riemcl.fit(config, out=folder)
    return riemcl.load(folder)


@pytest.fixture(scope="module", params=[SINGLE, SEVERAL], ids=["single", "several"])
def any_model(request, tmp_path_factory):
    return fitted(tmp_path_factory.mktemp("model"), request.param)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return fitted(tmp_path_factory.mktemp("model"), SEVERAL)


@pytest.fixture
def signal():
    return np.concatenate(trials(np.arange(24) % 3, 1).mT)


def pushed(stream, signal, size):
    return np.concatenate([stream.push(signal[k : k + size]) for k in range(0, len(signal), size)])


def windows_of(signal, hop, length=LENGTH):
    return np.array([signal[k : k + length].T for k in range(0, len(signal) - length + 1, hop)])


@pytest.mark.parametrize("size", [1, 37, 1000])
@pytest.mark.parametrize(("step", "hop"), [(0.3, 30), (None, 50), (1.234, 123)])
def test_a_stream_equals_predict_for_chunks_of_any_length(any_model, signal, size, step, hop):
    expected = any_model.predict_proba(windows_of(signal, hop))
    answers = pushed(any_model.stream(step=step), signal, size)
    np.testing.assert_allclose(answers, expected, atol=1e-9)


def test_without_a_rate_times_are_in_samples(tmp_path, signal):
    model = fitted(tmp_path, SEVERAL, "time_channels", None)
    stream = model.stream(step=100, window=80)
    expected = model.predict_proba(windows_of(signal, 100, 80).mT)
    np.testing.assert_allclose(stream.push(signal), expected, atol=1e-9)
    assert stream.spans[:2].tolist() == [[0, 80], [100, 180]]
    with pytest.raises(UserError, match="knows no rate"):
        model.stream(step=0.25)


def test_a_reused_buffer_an_empty_chunk_and_a_refused_one_change_nothing(model, signal):
    stream, buffer = model.stream(step=0.5), signal[:30].copy()
    assert stream.push(buffer).shape == stream.push([]).shape == (0, 3)
    with pytest.raises(UserError, match=r"shape \(T, 4\).*chunk\.T"):
        stream.push(buffer.T)
    buffer[:] = signal[30:60]
    np.testing.assert_allclose(stream.push(buffer), model.predict_proba(signal[:50].T[None]))
    assert stream.spans.tolist() == [[0, 0.5]]


@pytest.mark.parametrize("follow", [None, 5])
def test_a_gap_spoils_only_its_windows(model, signal, follow):
    signal[60:90], signal[150:200] = np.nan, 0
    with pytest.warns(DataWarning, match="such windows give NaN") as caught:
        answers = pushed(model.stream(follow=follow), signal[:300], 50)
    assert np.isnan(answers[:, 0]).tolist() == [False, True, False, True, False, False]
    assert len(caught) == 1


def test_a_wrong_unit_is_named_once(model, signal):
    with pytest.warns(DataWarning, match="Are the units the same") as caught:
        pushed(model.stream(), 1e6 * signal[:200], 50)
    assert len(caught) == 1


def test_memory_does_not_grow(model, signal):
    stream = model.stream(step=12, follow=60)
    stream.push(signal)
    tracemalloc.start()
    for _ in range(30):
        stream.push(signal)
    held, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert held < 5 * signal.nbytes


@pytest.mark.slow
def test_a_running_mean_keeps_accuracy_under_drift(any_model):
    run = 5
    y = np.repeat(
        np.random.default_rng(2).permuted(np.tile([0, 1, 2], (80 // run, 1)), axis=1), run
    )
    steady = np.concatenate(trials(y, 3).mT)
    drifting = steady * np.geomspace(1, [3, 1 / 3, 0.6, 1.5], len(steady))

    def accuracy(signal, **options):
        return np.mean(any_model.stream(**options).push(signal).argmax(1) == y)

    without_drift = accuracy(steady)
    assert accuracy(drifting) < without_drift - 0.15
    assert accuracy(drifting, follow=10) > without_drift - 0.03


def test_a_hesitant_models_answers_do_not_make_the_gains_run_away():
    rng, tracker = np.random.default_rng(0), GainTracker(3, 3, half_life=20)
    for label in np.tile(np.repeat([0, 1, 2], 4), 20):
        window = (1 + 0.5 * np.eye(3)[label]) * rng.standard_normal((100, 3))
        loudness = (window / tracker.gains).std(0)
        tracker.update(window, loudness / loudness.sum())
    np.testing.assert_allclose(tracker.gains, 1, atol=0.1)


def test_following_does_not_depend_on_the_chunks(model, signal):
    whole = model.stream(follow=3).push(signal)
    np.testing.assert_allclose(pushed(model.stream(follow=3), signal, 37), whole)
    assert not np.allclose(whole, model.stream().push(signal))


def test_a_recentred_model_needs_its_domain_before_the_signal_starts(tmp_path, signal):
    model = fitted(tmp_path, SINGLE | {"recenter": True}, domains=np.arange(120) // 60)
    with pytest.raises(UserError, match="needs to be told the domain"):
        model.stream()
    expected = model.predict_proba(windows_of(signal, 50), 1)
    np.testing.assert_allclose(model.stream(domain=1).push(signal), expected, atol=1e-9)


def test_a_regression_model_streams_its_numbers(tmp_path, signal):
    model = fitted(tmp_path, SEVERAL | {"task": "regression"})
    expected = model.predict(windows_of(signal, 50))
    np.testing.assert_allclose(pushed(model.stream(), signal, 37), expected, atol=1e-9)
    assert np.corrcoef(model.stream(follow=20).push(signal), expected)[0, 1] > 0.9


@pytest.mark.parametrize(
    "options",
    [{"step": 0}, {"step": -1}, {"step": np.nan}, {"step": "1"}, {"window": 1e9}, {"follow": True}],
    ids=str,
)
def test_bad_options_are_named(model, options):
    with pytest.raises(UserError, match=next(iter(options))):
        model.stream(**options)


@pytest.mark.slow
def test_a_stream_of_a_file_equals_predict_on_it(tmp_path, signal):
    mne = pytest.importorskip("mne")
    raw = mne.io.RawArray(np.float32(signal.T), mne.create_info(4, RATE, "eeg"), verbose="ERROR")
    raw.save("plain_raw.fif", verbose="ERROR")
    raw.set_annotations(mne.Annotations(np.arange(24) / 2, 0.5, np.arange(24) % 3))
    raw.save("a_raw.fif", verbose="ERROR")
    data = {"name": "mne", "path": "a_raw.fif", "window": 0.5, "step": 0.333}
    model = model_of({"data": data} | SEVERAL, "plain")
    with warnings.catch_warnings(action="error", category=DataWarning):
        answers = model.stream(step=0.333).push(raw.get_data().T)
    np.testing.assert_allclose(answers, model.predict_proba("plain_raw.fif"), atol=1e-6)
    reordered = raw.to_data_frame(scalings={"eeg": 1}, verbose="ERROR").iloc[:, ::-1]
    np.testing.assert_allclose(model.stream(step=0.333).push(reordered), answers)


def test_the_example_reads_from_a_stand_in_for_lsl(model, signal, monkeypatch, capsys):
    """LSL itself would look for streams on the network."""
    chunks = iter(np.split(signal[:150], 5))

    def pull_chunk(timeout):
        for chunk in chunks:
            return chunk, np.zeros(len(chunk))
        raise KeyboardInterrupt

    inlet = SimpleNamespace(open_stream=lambda timeout: None, pull_chunk=pull_chunk)
    lsl = SimpleNamespace(resolve_streams=lambda timeout, name: [name], StreamInlet=lambda _: inlet)
    monkeypatch.setitem(sys.modules, "mne_lsl", SimpleNamespace(lsl=lsl))
    monkeypatch.setitem(sys.modules, "mne_lsl.lsl", lsl)
    file = Path(__file__).parents[2] / "examples/live_stream.py"
    spec = importlib.util.spec_from_file_location("live_stream", file)
    spec.loader.exec_module(example := importlib.util.module_from_spec(spec))
    with pytest.raises(KeyboardInterrupt):
        example.listen(model, "headset")
    lines = capsys.readouterr().out.splitlines()
    assert [int(line.split()[-1]) for line in lines] == model.predict(
        windows_of(signal[:150], 25)
    ).tolist()
