import os
from pathlib import Path

import numpy as np
import pytest

from riemcl import UserError
from riemcl_builtin.datasets import TsFiles

HEAD = "# a note\n@problemName P\n@classLabel true Up -1\n@data\n"


def test_the_pair_gives_the_split_and_padding_is_dropped(tmp_path):
    (tmp_path / "P_TRAIN.ts").write_text(HEAD + "1,2,3:4,5,6E-1:up\n\n1,2,?:3,4,NaN:-1\n")
    (tmp_path / "P_TEST.ts").write_text(HEAD + "7,8:9,10:Up\n")
    data = TsFiles(path=tmp_path).read()
    series = [[[1, 2, 3], [4, 5, 0.6]], [[1, 2], [3, 4]], [[7, 8], [9, 10]]]
    assert [one.tolist() for one in data.recordings] == series
    assert (data.labels, data.is_train) == (["Up", "-1.0", "Up"], [True, True, False])
    assert TsFiles(path=tmp_path / "P_TEST.ts").read().names == ["P_TEST.ts#0"]


def test_time_stamps_and_numbers_to_predict(tmp_path):
    case = "(2024-01-01 10:00:00,1.5),(2024-01-01 10:00:01,2):0.25\n"
    (tmp_path / "a.ts").write_text("@timeStamps true\n@targetLabel true\n@data\n" + case)
    data = TsFiles(path=tmp_path).read()
    assert (data.recordings[0].tolist(), data.labels) == ([[1.5, 2]], [0.25])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (HEAD + "1,x:Up\n", "line 5: .*'x'"),
        (HEAD + "1,2:3:Up\n", "line 5: .*one length"),
        (HEAD + "1,2:3,4\n", "line 5: the class '3,4'"),
        (HEAD, "holds no series"),
        ("export const a = 1\n", "line 1: expected"),
    ],
)
def test_mistakes_are_named(tmp_path, text, message):
    (tmp_path / "a.ts").write_text(text)
    with pytest.raises(UserError, match=message):
        TsFiles(path=tmp_path).read()


@pytest.mark.skipif("RIEMCL_DATA" not in os.environ, reason="needs RIEMCL_DATA")
def test_racket_sports_equals_its_arrays():
    root = Path(os.environ["RIEMCL_DATA"])
    data, arrays = TsFiles(path=root / "sensors").read(), np.load(root / "suite/racket_sports.npz")
    np.testing.assert_allclose(data.recordings, arrays["X"], rtol=1e-6)
    assert data.is_train == arrays["is_train"].tolist()
    assert len(set(zip(data.labels, arrays["y"].tolist(), strict=True))) == 4
