import numpy as np
import pytest

import riemcl
from riemcl import Data, DataWarning, UserError
from riemcl.data.samples import check_data

pytestmark = pytest.mark.filterwarnings("error::riemcl.DataWarning")


def correlations(count, size=30, length=20):
    signals = np.random.default_rng(0).normal(size=(count, size, length))
    return np.array([np.corrcoef(signal) for signal in signals])


@pytest.mark.parametrize("decimals", [2, 4])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_rounded_correlations_are_accepted(decimals, dtype):
    X = correlations(8).round(decimals).astype(dtype)
    assert np.linalg.eigvalsh(X).min() < -(10.0**-decimals)
    assert len(check_data(Data(X, "spd"))) == 8


@pytest.mark.slow
def test_rounded_correlations_train(tmp_path):
    np.savez(tmp_path / "a.npz", X=correlations(8).round(2), y=[0, 1] * 4)
    config = {"data": {"path": str(tmp_path / "a.npz")}, "descriptor": "precomputed"}
    model = riemcl.fit(config, ["pretrain=null"], tmp_path / "fit").model
    assert np.isfinite(model.predict_proba(tmp_path / "a.npz")).all()


@pytest.mark.parametrize("diagonal", [0, 1, np.inf])
def test_fishers_z_is_named(diagonal):
    X = np.arctanh(correlations(1, length=8) * (1 - np.eye(30))).round(4)
    np.fill_diagonal(X[0], diagonal)
    with pytest.raises(UserError, match="Fisher's z"):
        check_data(Data(X, "spd"))


@pytest.mark.parametrize("as_list", [False, True])
def test_faults_keep_their_row_across_chunks(as_list):
    X = np.tile(np.eye(8), (9000, 1, 1))
    X[3], X[4100, 0, 1], X[8200, 2, 2], X[8999, 1, 1] = 0, 1, -1, np.nan
    expected = "3 is all zeros.*4100 is not symmetric.*8200 has a negative.*8999 holds NaN"
    with pytest.warns(DataWarning, match=expected):
        samples = check_data(Data(list(X) if as_list else X, "spd"), skip_invalid=True)
    assert np.setdiff1d(np.arange(9000), samples.rows).tolist() == [3, 4100, 8200, 8999]


@pytest.mark.parametrize("factor", [1e6, 1e-6])
def test_a_sample_of_another_scale_is_named(factor):
    X = correlations(200, size=4)
    X[17] *= factor
    with pytest.warns(DataWarning, match=r"sample 17 \(1e.06 times\)"):
        check_data(Data(X, "spd"))


def test_sets_of_long_vectors_are_not_taken_for_swapped_signals():
    vectors = np.random.default_rng(0).normal(size=(4, 5, 384))
    check_data(Data(vectors, "time_channels"))
    with pytest.warns(DataWarning, match="data.layout=channels_time"):
        check_data(Data(vectors.cumsum(2), "time_channels"))
