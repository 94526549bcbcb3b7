import numpy as np
import pytest

import riemcl
from riemcl.plugins.registry import registry

NAMES = ["Fz", "C3", "Cz", "C4", "Pz", "<b>Oz"]
PLACES = 0.09 * np.array(
    [[0, 0.7, 0.7], [-0.7, 0, 0.7], [0, 0, 1], [0.7, 0, 0.7], [0, -0.7, 0.7], [0, -1, 0.1]]
)


def planted(strengths, seed=0):
    """Two seconds at 100 Hz of mixed noise, with 10 Hz of any phase in channels 1 and 4 from 0.8 to 1.2 s."""
    rng, time = np.random.default_rng(seed), np.arange(200) / 100
    X = (np.eye(6) + 0.3 * np.random.default_rng(9).standard_normal((6, 6))) @ rng.standard_normal(
        (len(strengths), 6, 200)
    )
    waves = np.sin(2 * np.pi * (10 * time + rng.random((len(strengths), 2, 1))))
    X[:, [1, 4]] += strengths[:, None, None] * waves * ((time >= 0.8) & (time < 1.2))
    return X


def assert_finds_the_plant(found, channels):
    assert {part["name"] for part in found["channels"][:2]} == channels
    assert found["bands"][0]["name"] == "8–13 Hz"
    assert found["times"][0]["name"] == "0.8–1.2 s"
    assert found["times"][0]["mean"] > 2 * found["times"][0]["error"] > 0


class Planted(riemcl.Dataset):
    def read(self):
        y = np.arange(90) % 2
        return riemcl.Data(
            planted(2.0 * y),
            "channels_time",
            y,
            is_train=np.arange(90) < 60,
            sfreq=100,
            channels=NAMES,
            positions=PLACES,
        )


@pytest.mark.slow
def test_the_report_of_auto_ranks_a_planted_signal_first():
    registry().add("dataset", "planted", Planted)
    try:
        result = riemcl.run({"data": "planted", "baselines": []}, out="a")
    finally:
        registry.cache_clear()
    assert_finds_the_plant(result["diagnostics"]["explanation"], {"C3", "Pz"})
    page = (result.folder / "report.html").read_text("utf-8")
    assert "on the scalp" in page
    assert "&lt;b&gt;Oz" in page


def test_a_model_of_numbers_explains_itself():
    y = np.random.default_rng(1).uniform(0, 3, 100)
    config = {"branches": {"bands": {"descriptor": "bands"}}}
    model = riemcl.SPDRegressor(config, sfreq=100).fit(planted(y[:70]), y[:70]).model_
    assert_finds_the_plant(
        model.explain(planted(y[70:], seed=1), y[70:]), {"channel 1", "channel 4"}
    )
    with pytest.raises(riemcl.UserError, match="needs samples with labels"):
        model.explain(planted(y[70:]))


def test_matrices_are_not_explained(matrices):
    with pytest.raises(riemcl.UserError, match="only signals"):
        riemcl.SPDClassifier().fit(*matrices).model_.explain(*matrices)
