import os
import sys

import numpy as np
import pytest

from riemcl import DataWarning, UserError
from riemcl_builtin.datasets import Matrices

pytestmark = pytest.mark.filterwarnings("error::riemcl.DataWarning")


def read(root, names, table=None, **options):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        with (root / name).open("wb") as file:
            np.save(file, np.eye(2))
    if table is not None:
        options["table"] = root / "labels.csv"
        options["table"].write_bytes(table if isinstance(table, bytes) else table.encode())
    return Matrices(path=root, **options).read()


def test_folders_give_text_labels_in_natural_order(tmp_path):
    for stray in (".DS_Store", "._x.npy", "Thumbs.db", "README.txt"):
        (tmp_path / stray).write_text("stray")
    (tmp_path / "loop").symlink_to(tmp_path)
    names = [
        "007/2.npy",
        "007/10.NPY",
        "e\u0301/1.npy",
        "loose.npy",
        "train/1.npy",
        "unlabelled/1.npy",
    ]
    data = read(tmp_path, names)
    assert data.names[:2] == ["007/2.npy", "007/10.NPY"]
    assert data.labels == ["007", "007", "é", "", "train", ""]
    assert data.is_train is None


def test_folders_give_the_split(tmp_path):
    data = read(tmp_path, ["Train/a/1.npy", "unlabelled/1.npy", "val/b/1.npy"])
    assert (data.labels, data.is_train) == (["a", "", "b"], [True, True, False])


def test_val_joins_train_beside_test(tmp_path):
    with pytest.warns(DataWarning, match="val joins"):
        data = read(tmp_path, ["test/a/1.npy", "train/a/1.npy", "val/a/1.npy"])
    assert data.is_train == [False, True, True]


def test_unexplained_folders_are_pointed_out(tmp_path):
    with pytest.warns(DataWarning, match="folders above that are ignored"):
        assert read(tmp_path, ["s1/a/1.npy", "s2/b/1.npy"]).labels == ["a", "b"]


def test_folders_above_the_same_classes_are_held_out(tmp_path):
    with pytest.warns(DataWarning, match="held out as groups"):
        data = read(tmp_path, ["s1/a/1.npy", "s1/b/1.npy", "s2/a/1.npy"])
    assert data.groups == ["s1", "s1", "s2"]


def test_two_spellings_of_a_class_or_a_subject_are_one(tmp_path):
    table = "file,label,subject\na,walk,s1\nb,Walk,S1\nc,walk,s1\nd,a,s2\ne,A,s2\n"
    with pytest.warns(DataWarning, match="taken for the same"):
        data = read(tmp_path, [f"{name}.npy" for name in "abcde"], table)
    assert (data.labels, data.groups) == (["walk"] * 3 + ["a", "A"], ["s1"] * 3 + ["s2"] * 2)


@pytest.mark.parametrize(
    ("pattern", "name", "label", "group", "domain"),
    [
        ("{index}_{video}_{clip}_{label}", "0115_03_023_al_gore.npy", "al_gore", None, None),
        (
            "{i}_{group}_{clip}_{label+group}.npy",
            "0115_03_023_al_gore.NPY",
            "al_gore",
            "03/al_gore",
            None,
        ),
        ("{id}_{frames}_{label}.npy", "12_240_117.npy", "117", None, None),
        ("*_{label}.npy", "radar/sample_12_3.npy", "3", None, None),
        ("sub-{subject}/{session}/{label}*", "sub-01/2/a.npy", "a", "01", "01/2"),
    ],
)
def test_patterns(tmp_path, pattern, name, label, group, domain):
    data = read(tmp_path, [name], pattern=pattern)
    assert (data.labels, data.groups, data.domains) == (
        [label],
        group and [group],
        domain and [domain],
    )


def test_new_input_need_not_match_the_pattern(tmp_path):
    read(tmp_path, ["a/x.npy"])
    for path in (tmp_path / "a", tmp_path / "a/x.npy"):
        with pytest.warns(DataWarning, match="does not match x.npy"):
            data = Matrices(path=path, pattern="{split}/{label}/*").read()
        assert (data.names, data.labels) == (["x.npy"], None)


@pytest.mark.parametrize(
    ("pattern", "message"),
    [("{subjet}_{label}", "mean {subject}"), ("{label", "brace"), ("{x}_*", "needs one of")],
)
def test_a_wrong_pattern_is_refused(tmp_path, pattern, message):
    with pytest.raises(UserError, match=message):
        read(tmp_path, ["a.npy"], pattern=pattern)


@pytest.mark.parametrize(
    "table",
    [
        "file,label,subject,split\nd/a.npy,007,s1,train\nd/b.npy,é,s2,test\n",
        "\ufeffFile; Class ;Subject;Split\r\nd\\a.npy; 007 ;s1;Train\r\n;;;\r\n./d/B.NPY;e\u0301;s2;TEST\r\n",
        'My labels\n\nsplit\tsubject\tlabel\tpath\tnote\ntest\ts2\té\tb\ntrain\ts1\t"007"\ta\tx, y\n',
    ],
)
def test_tables_as_people_save_them(tmp_path, table):
    data = read(tmp_path, ["d/a.npy", "d/b.npy"], table)
    assert (data.labels, data.groups, data.is_train) == (["007", "é"], ["s1", "s2"], [True, False])
    assert Matrices(path=tmp_path).read().names == ["d/a.npy", "d/b.npy"]


def test_a_table_adds_to_folders(tmp_path):
    data = read(tmp_path, ["a/1.npy", "b/2.npy"], "file,group\n1,x\n2,y\n")
    assert (data.labels, data.groups) == (["a", "b"], ["x", "y"])


def test_a_file_that_the_table_lacks_is_unlabelled(tmp_path):
    with pytest.warns(DataWarning, match="no row for d/b.npy"):
        assert read(tmp_path, ["d/a.npy", "d/b.npy"], "file,label\na,x\n").labels == ["x", ""]


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("a/1.npy,x\n", "needs a header"),
        ("file,label\n1.npy,x\n", "line 2: '1.npy' could be a/1.npy, b/1.npy"),
        ("file,label\nc.npy,x\n", "not under data.path"),
        ("file,label\na/1,x\na/1.npy,y\n", "line 3.*also on line 2"),
        ("file,label\na/1,x,y\n", "more cells"),
        ('file,label\na/1,"x\nb/1,y\n', "line break"),
        ("file,split\na/1,2\n", "the split is '2'"),
        ("file,split\na/1,train\nb/1,\n", "but not b/1.npy"),
        ("file,label\na/1,é\n".encode("cp1252"), "not UTF-8"),
    ],
)
def test_a_wrong_table_is_refused(tmp_path, table, message):
    with pytest.raises(UserError, match=message):
        read(tmp_path, ["a/1.npy", "b/1.npy"], table)


def test_numbers_to_predict_keep_their_value_and_pandas_nan_is_no_label(tmp_path):
    data = read(tmp_path, ["a.npy", "b.npy", "c.npy"], "file;label\na;7,25\nb;-1\nc;nan\n")
    assert data.labels == ["7.25", "-1", ""]


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such a name")
def test_a_name_that_is_not_utf8_can_be_written_out(tmp_path):
    data = read(tmp_path, [os.fsdecode(b"caf\xe9/\xe9.npy")])
    assert (data.names, data.labels) == ([r"caf\xe9/\xe9.npy"], [r"caf\xe9"])
