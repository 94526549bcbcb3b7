import numpy as np
import pytest
import torch

import riemcl
from riemcl import DataWarning, TrainingError, UserError
from riemcl.plugins.registry import registry


@pytest.mark.parametrize("descriptor", ["covariance", "filter_bank"])
@pytest.mark.slow
def test_volts_and_microvolts_give_the_same_answers(config_for, signals, descriptor):
    X, y = signals
    overrides = ["data.sfreq=100", f"descriptor.name={descriptor}", "encoder.dims=null"]
    answers = [
        riemcl.fit(config_for(unit * X, y), overrides, f"{unit}").model.predict_proba(
            unit * X[:, ::-1]
        )
        for unit in (1e-6, 1)
    ]
    assert answers[0] == pytest.approx(answers[1], abs=1e-6)


def test_input_in_another_unit_is_warned_about_with_both_scales(config, signals):
    with pytest.warns(DataWarning, match=r"scale of 1\.\d+e-06.*scale of 1\.\d+"):
        riemcl.fit(config, out="a").model.predict(signals[0] * 1e-6)


@pytest.mark.slow
def test_a_threshold_above_everything_is_named(config_for, signals):
    with pytest.warns(DataWarning):
        result = riemcl.run(config_for(signals[0] * 1e-6, signals[1]), ["scale=none"], "a")
    assert "ReEig clamps everything" in result["warnings"][0]
    assert "all embeddings coincide" in result["warnings"][1]


@pytest.mark.parametrize("extra", [[], ["descriptor.shrinkage=auto"], ["recenter=true"]])
@pytest.mark.parametrize("change", [lambda X: X - X.mean(1, keepdims=True), lambda X: X[..., :5]])
def test_singular_covariances_train(config_for, signals, change, extra):
    X = change(signals[0])
    assert (
        riemcl.fit(config_for(X, signals[1]), extra, "a").model.predict(X) == signals[1]
    ).mean() > 0.5


@pytest.mark.slow
def test_a_flat_channel_is_named_and_trains(config_for, signals):
    signals[0][:, 4] = 0
    with pytest.warns(DataWarning, match="channel 4 in 48"):
        assert riemcl.run(config_for(*signals), out="a").scores["model"]["accuracy"]["mean"] > 0.8


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda X: X * np.nan, "holds NaN or inf"),
        (lambda X: X + np.diag([np.inf, 0, 0, 0, 0, 0]), "holds NaN or inf"),
        (lambda X: X + np.eye(6, k=1), "is not symmetric"),
        (lambda X: X - np.trace(X) / 6 * np.eye(6), "has a negative eigenvalue"),
        (lambda X: 0 * X, "is all zeros"),
    ],
)
@pytest.mark.slow
def test_a_bad_matrix_is_named_and_stops_the_run_unless_skipped(
    config_for, matrices, spoil, message
):
    X, y = matrices
    X[37] = spoil(X[37])
    with pytest.raises(UserError, match=f"sample 37 {message}"):
        riemcl.run(config_for(X, y, "spd"), out="a")
    with pytest.warns(DataWarning, match="sample 37"):
        result = riemcl.run(config_for(X, y, "spd"), ["data.invalid=skip"], "a")
    assert result["folds"][0]["test"] == 15
    assert '"37"' not in (result.folder / "predictions.csv").read_text()


@pytest.mark.slow
def test_float32_rounding_below_zero_is_accepted(config_for, matrices):
    values, vectors = np.linalg.eigh(matrices[0])
    values = values / values[:, -1:]
    values[:, 0] = -3e-9
    X = ((vectors * values[:, None]) @ vectors.mT).astype(np.float32)
    assert np.linalg.eigvalsh(X.astype(float)).min() < 0
    scores = riemcl.run(config_for(X, matrices[1], "spd"), ["descriptor.ridge=0"], "a").scores
    assert scores["model"]["accuracy"]["mean"] > 0.6


@pytest.mark.slow
def test_float32_is_warned_about_only_where_it_is_unsafe(config_for, signals):
    config = config_for(signals[0][..., :4], signals[1])
    assert riemcl.fit(config, ["dtype=float32"], "a")["warnings"] == []
    with pytest.warns(DataWarning, match="float32 is not safe"):
        riemcl.fit(config, ["dtype=float32", "descriptor.ridge=1e-9"], "b")


@pytest.mark.slow
def test_float32_follows_float64_where_it_is_safe(config_for):
    X, y = np.random.default_rng(0).random((32, 12, 8, 8)), np.arange(32) % 2
    overrides = ["encoder.dims=[64, 32, 16]", "pretrain.epochs=5"]
    single, double = (
        riemcl.fit(config_for(X, y, "frames"), [*overrides, f"dtype={dtype}"], dtype).model.embed(X)
        for dtype in ("float32", "float64")
    )
    assert single.dtype == np.float32
    assert np.abs(single - double).max() < 1e-3 * np.abs(double).max()


def test_swapped_axes_are_reported(config_for, signals, caplog):
    with (
        caplog.at_level("INFO", "riemcl"),
        pytest.warns(DataWarning, match="data.layout=time_channels"),
    ):
        riemcl.fit(config_for(signals[0].mT, signals[1]), ["encoder.dims=null"], "a")
    assert "40 channels and 6 time points" in caplog.text


class TurnsNaN(riemcl.Loss):
    calls = 0

    def forward(self, batch):
        self.calls += 1
        return batch.views[0].features.mean() * (torch.nan if self.calls == 4 else 1)


def test_a_nan_loss_names_the_step_and_keeps_the_checkpoint(config, tmp_path):
    registry().add("loss", "turns_nan", TurnsNaN)
    try:
        with pytest.raises(
            TrainingError, match="fold 0, epoch 2, step 2: the loss turns_nan is nan"
        ):
            riemcl.run(config, ["pretrain.losses.turns_nan={}", "pretrain.batch_size=16"], "a")
    finally:
        registry.cache_clear()
    assert (tmp_path / "a/folds/0/checkpoints/pretrain.safetensors").exists()


@pytest.mark.slow
def test_a_last_sample_joins_the_batch_before_it(config):
    """Alone it would have no negatives. Of 32 samples, batches of 31 must train as one batch of 32 does."""
    losses = [
        riemcl.run(config, [f"pretrain.batch_size={size}", "encoder.batch_norm=true"], str(size))[
            "folds"
        ][0]["history"]
        for size in (31, 32, 30)
    ]
    assert losses[0] == losses[1] != losses[2]


def test_a_class_too_small_for_the_protocol_is_named(config_for, signals):
    labels = np.where(np.arange(48) < 2, "rare", signals[1].astype(str))
    with pytest.raises(UserError, match="class 'rare' has 2"):
        riemcl.run(config_for(signals[0], labels), ["protocol={name: per_class, train: 2}"], "a")
