import tracemalloc

import h5py
import numpy as np
import pytest
from scipy.io import savemat
from scipy.sparse import csc_array

from riemcl import DataWarning, UserError
from riemcl_builtin.datasets import Matrices

MATRIX = np.array([[2.5, -0.5], [-0.5, 1000.0]])
STACK = np.stack([MATRIX, 2 * MATRIX, 3 * MATRIX])


@pytest.mark.parametrize(
    "text",
    [
        "2.5,-0.5\n-0.5,1e3",
        "\ufeff2,5;-0,5\r\n-0,5;1000\r\n\r\n",
        "# from numpy, with care\n  2.5  -0.5 \n -0.5 1000\n",
        "Title\nCz, Pz,\n2.5, -0.5,\n-0.5, 1000,\n",
        ",Cz,Pz\nCz,2.5,-0.5\nPz,-0.5,1000\n",
        ",0,1\n0,2.5,-0.5\n1,-0.5,1000\n",
        "1001,1002\n2.5,-0.5\n-0.5,1000\n",
        ",1001,1002\n1001,2.5,-0.5\n1002,-0.5,1000\n",
        "id,1001,1002\n1001,2.5,-0.5\n1002,-0.5,1000\n",
        '"V1" "V2"\n"1" 2.5 -0.5\n"2" -0.5 1000\n',
        '"7" "9"\n"7" 2.5 -0.5\n"9" -0.5 1000\n',
        "0,1\n2.5,-0.5\n-0.5,1000\n",
        '"2,5","−0,5"\n"-0,5","1000"\n',
    ],
)
def test_csv_as_people_save_it(tmp_path, text):
    (tmp_path / "a.CSV").write_bytes(text.encode())
    np.testing.assert_array_equal(Matrices(path=tmp_path).read().recordings, [MATRIX])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1,2\n3,x\n", "line 2: column 2 holds 'x'"),
        ("1,2\n3\n", "line 2: 1 cells"),
        ("1,\n3,4\n", "line 1: column 2 is empty"),
        ("1.5;0\n0;1,000\n", "line 2.*one decimal mark"),
        ("", "no numbers"),
        ("#DIV/0!,2\n3,4\n", "line 1: column 1 holds '#DIV/0!'"),
        ("a,b,c\n1,2,\n3,4,\n", "line 2: column 3 is empty"),
        ("1,2,3\n4,5,6\n", "data.layout"),
    ],
)
def test_a_wrong_csv_is_refused(tmp_path, text, message):
    (tmp_path / "a.csv").write_text(text)
    with pytest.raises(UserError, match=message):
        Matrices(path=tmp_path).read()


@pytest.mark.parametrize("stack", [STACK, np.moveaxis(STACK, 0, -1)])
def test_a_stack_with_its_labels(tmp_path, stack):
    savemat(tmp_path / "a.mat", {"study": {"covs": stack}, "y": [1.0, 2.0, 1.0], "rate": 3})
    data = Matrices(path=tmp_path, label_key="y").read()
    np.testing.assert_array_equal(data.recordings, STACK)
    assert (data.names, data.labels) == (["a.mat#0", "a.mat#1", "a.mat#2"], ["1", "2", "1"])


def test_a_stack_of_signals_needs_its_axis(tmp_path):
    savemat(tmp_path / "a.mat", {"X": np.ones((3, 9, 5))})
    with pytest.raises(UserError, match=r"Set data\.stack"):
        Matrices(path=tmp_path, layout="channels_time").read()
    assert np.shape(
        Matrices(path=tmp_path, layout="channels_time", stack="last").read().recordings
    ) == (
        5,
        3,
        9,
    )


def test_cells_give_samples_and_their_variables_the_split(tmp_path):
    cells = np.empty(2, object)
    cells[:] = [np.ones((3, 4)), np.ones((3, 6))]
    savemat(tmp_path / "a.mat", {"a_test": cells[:1], "b_train": cells})
    (tmp_path / "t.csv").write_text("sample,label\na.mat#0,x\na.mat#2,y\n")
    data = Matrices(path=tmp_path, layout="channels_time", table=tmp_path / "t.csv").read()
    assert [sample.shape[1] for sample in data.recordings] == [4, 6, 4]
    assert (data.is_train, data.labels) == ([True, True, False], ["x", "", "y"])


def test_key_chooses_among_variables(tmp_path):
    savemat(tmp_path / "a.mat", {"Y1": MATRIX, "Y2": 2 * MATRIX})
    for key in (None, "Y3"):
        with pytest.raises(UserError, match=r"data\.key.*Y1, Y2"):
            Matrices(path=tmp_path, key=key).read()
    np.testing.assert_array_equal(Matrices(path=tmp_path, key="Y2").read().recordings, [2 * MATRIX])


def test_a_complex_vector_is_one_channel(tmp_path):
    signal = np.exp(1j * np.arange(9))
    np.save(tmp_path / "x_2.npy", signal)
    np.testing.assert_array_equal(
        Matrices(path=tmp_path, layout="channels_time").read().recordings, [[signal]]
    )


@pytest.mark.parametrize(
    ("layout", "first", "second"),
    [
        ("time_channels", "Cz,Pz\n1,2\n", "pz,cz\n2,1\n"),
        ("channels_time", "Cz,1,2\nPz,3,4\n", "Pz,3,4\nCz,1,2\n"),
        ("spd", "Cz,Pz\n2,1\n1,3\n", "Pz,Cz\n3,1\n1,2\n"),
    ],
)
def test_channels_in_another_order_are_matched_by_name(tmp_path, layout, first, second):
    (tmp_path / "a.csv").write_text(first)
    (tmp_path / "b.csv").write_text(second)
    data = Matrices(path=tmp_path, layout=layout).read()
    assert data.channels == ["Cz", "Pz"]
    np.testing.assert_array_equal(*data.recordings)


def test_a_clock_is_never_a_channel(tmp_path):
    signal = np.random.default_rng(0).normal(size=(20, 2))
    table = np.c_[213542.9 + np.arange(20) / 256, np.arange(20), signal, np.zeros(20)]
    header = "timestamps,n,TP9,AF7,Marker0"
    np.savetxt(tmp_path / "a.csv", table, delimiter=",", header=header, comments="")
    with pytest.warns(DataWarning, match=r"timestamps, n, Marker0 .*left out"):
        data = Matrices(path=tmp_path, layout="time_channels").read()
    np.testing.assert_array_equal(data.recordings, [signal])
    data = Matrices(path=tmp_path, layout="time_channels", channels=["TP9", "AF7"]).read()
    np.testing.assert_array_equal(data.recordings, [signal])
    with pytest.raises(UserError, match="has no channel Cz"):
        Matrices(path=tmp_path, layout="time_channels", channels=["Cz"]).read()


def test_files_that_name_other_channels_are_refused(tmp_path):
    (tmp_path / "a.csv").write_text("Cz,Pz\n1,2\n3,5\n")
    (tmp_path / "b.csv").write_text("Oz,Cz\n1,2\n3,5\n")
    with pytest.raises(UserError, match=r"b\.csv has no channel Pz"):
        Matrices(path=tmp_path, layout="time_channels").read()


def test_numbers_as_the_names_of_signals_draw_a_warning(tmp_path):
    (tmp_path / "a.csv").write_text("1001,1002\n0.5,1.5\n2.5,3.5\n0.1,0.2\n")
    with pytest.warns(DataWarning, match="read as the columns' names"):
        data = Matrices(path=tmp_path, layout="time_channels").read()
    assert (np.shape(data.recordings), data.channels) == ((1, 3, 2), ["1001", "1002"])


def test_row_names_from_r_are_no_channel(tmp_path):
    (tmp_path / "a.csv").write_text('"V1" "V2"\n"1" 0.5 1.5\n"2" 2.5 3.5\n"3" 1 2\n')
    data = Matrices(path=tmp_path, layout="time_channels").read()
    np.testing.assert_array_equal(data.recordings, [[[0.5, 1.5], [2.5, 3.5], [1, 2]]])


def test_a_sparse_matrix_is_read(tmp_path):
    savemat(tmp_path / "a.mat", {"A": csc_array(MATRIX)})
    np.testing.assert_array_equal(Matrices(path=tmp_path).read().recordings, [MATRIX])


@pytest.mark.parametrize("as_struct", [False, True])
def test_a_grid_of_cells_or_structs_comes_in_matlabs_order(tmp_path, as_struct):
    grid = np.empty((2, 3), [("cov", object), ("y", object)])
    for k in range(6):
        grid[k % 2, k // 2] = ((k + 1) * MATRIX, k + 0.5)
    variables = {"s": grid} if as_struct else {"c": grid["cov"], "y": grid["y"].astype(float)}
    savemat(tmp_path / "a.mat", variables)
    key, label_key = ("s.cov", "s.y") if as_struct else ("c", "y")
    data = Matrices(path=tmp_path, key=key, label_key=label_key).read()
    np.testing.assert_array_equal(data.recordings, [k * MATRIX for k in range(1, 7)])
    assert data.labels == [str(k + 0.5) for k in range(6)]


def test_with_a_key_no_other_variable_is_unpacked(tmp_path):
    savemat(
        tmp_path / "a.mat",
        {"other": np.random.default_rng(0).random(500_000), "A": MATRIX},
        do_compression=True,
    )
    Matrices(path=tmp_path, key="A").read()  # imports, which allocate too
    tracemalloc.start()
    data = Matrices(path=tmp_path, key="A").read()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    np.testing.assert_array_equal(data.recordings, [MATRIX])
    assert peak < 2_000_000


def test_an_odd_size_is_named(tmp_path):
    np.save(tmp_path / "a.npy", np.eye(2))
    np.save(tmp_path / "b.npy", np.eye(3))
    with pytest.raises(UserError, match=r"b.npy has shape \(3, 3\)"):
        Matrices(path=tmp_path).read()


@pytest.mark.parametrize("name", ["bad.npy", "bad.mat"])
def test_a_corrupt_file_is_named(tmp_path, name):
    (tmp_path / name).write_bytes(b"not what it says")
    with pytest.raises(UserError, match=f"Cannot read .*{name}"):
        Matrices(path=tmp_path).read()


def test_an_oversized_mat_file_is_refused_before_it_is_unpacked(tmp_path):
    with h5py.File(tmp_path / "big.mat", "w", userblock_size=512) as file:
        file.create_dataset(
            "#refs#/cell", (10**9, 400, 400), float, compression="gzip"
        )  # no memory holds this
    with (tmp_path / "big.mat").open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\x00\x02IM")
    with pytest.raises(UserError, match=r"big\.mat: the data unpack to over the limit of 16 GiB"):
        Matrices(path=tmp_path).read()
