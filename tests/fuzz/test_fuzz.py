"""Damaged input to our own parsers gives a result or a UserError, and never a traceback.

It is seeded and quick. RIEMCL_FUZZ=N tries N cases for each parser instead.
"""

import json
import os
import random
import re
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest

import riemcl
from riemcl.config.reading import read_config
from riemcl.config.recipe import with_branches_settled
from riemcl.config.resolving import resolve_config, resolve_data
from riemcl.data.reading import read_samples
from riemcl.sweep.settings import read_sweep

pytestmark = pytest.mark.filterwarnings("ignore")
CASES = int(os.environ.get("RIEMCL_FUZZ", "40"))
PIECES = [
    *"{}[]():,;.*?$&!|>'\"\\#%@-=/\t\n\r\0 ",
    *(
        "",
        "null",
        "~",
        "true",
        "nan",
        "inf",
        "-1",
        "0",
        "1e999",
        "9" * 30,
        "0.5",
        "${data}",
        "${",
        "*a",
        "&a ",
        "<<",
    ),
    *(
        "!!binary ",
        "!!set ",
        "? ",
        "auto",
        "name",
        "from",
        "shared",
        "[]",
        "{}",
        "é",
        "\ufeff",
        "\u2028",
        "2024-13-45",
    ),
]
ODD_VALUES = [
    None,
    True,
    -1,
    0,
    10**30,
    0.5,
    float("nan"),
    "",
    "x",
    [],
    [[]],
    [1, "x"],
    {},
    {"name": "x"},
]


def mutated(text, rng):
    tokens = re.findall(r"\w+|.", text, re.S)
    for _ in range(rng.randint(1, 3)):
        start = rng.randrange(len(tokens) + 1)
        new = rng.choice(
            [
                [rng.choice(PIECES)],
                [rng.choice(PIECES)],
                [],
                rng.sample(tokens, min(2, len(tokens))),
            ]
        )
        tokens[start : start + rng.choice([0, 1, 1, 1, 2, 12])] = new
    return "".join(tokens)


def fuzz(parse, *texts, change=mutated):
    """Each clean text must parse, so that the damaged ones reach past the first check."""
    for text in texts:
        parse(text)
    rng, faults = random.Random(0), {}
    for _ in range(CASES):
        text = change(rng.choice(texts), rng)
        try:
            with suppress(riemcl.UserError):
                parse(text)
        except Exception as error:
            faults.setdefault(f"{type(error).__name__}: {error}"[:100], text)
    assert not faults, "\n".join(f"{error}\n    {text!r:.600}" for error, text in faults.items())


def resolve(settings):
    config = resolve_config(with_branches_settled(settings), {})
    resolve_data(config.data)
    read_sweep(config.sweep)


def reading(name, /, **data):
    def read(text):
        Path(name).write_text(text, "utf-8", newline="")
        read_samples({"path": name} | data)

    return read


CONFIG = """data: {name: digits, set_size: 4}
branches:
  a: {descriptor: {name: bands, bands: [[1, 2]]}, encoder: spdnet, pretrain: {epochs: 2}}
pretrain: {augmentations: {tp: {sigma: 0.5}}, losses: {rml: {weight: 1, metric: lem}}}
train: {head: {name: spd_mlr, metric: {name: lcm}}, epochs: "${seed}"}
seed: 1
protocol: {name: kfold, within: group}
baselines: [mdm, {name: tangent}]
sweep: {space: {train.penalty: {uniform: [1, 2]}}, trials: 2, validation: kfold}
"""


def test_configs():
    def parse(text):
        Path("c.yaml").write_text(text, "utf-8")
        resolve(read_config("c.yaml"))

    fuzz(parse, CONFIG)


def test_overrides():
    texts = [
        "encoder.dims=[64,16]",
        "train.head={name: spd_mlr}",
        "pretrain.losses.rml=null",
        "sweep.space.seed=[1]",
        "baselines=[mdm]",
    ]
    fuzz(
        lambda text: resolve(read_config("quickstart", [text])),
        *texts,
        "descriptor.name=covariance",
        "branches=auto",
    )


def test_patterns():
    for name in ("a/s1_0.npy", "a/s2_1.npy", "b/s1_2.npy"):
        Path("files", name).parent.mkdir(parents=True, exist_ok=True)
        np.save(Path("files", name), np.eye(2))
    fuzz(
        lambda text: read_samples({"name": "matrices", "path": "files", "pattern": text}),
        "{label}/s{group}_*.npy",
    )


def test_long_tables():
    rows = [f"{k / 2},{k // 6},{'ab'[k // 3 % 2]},{k % 5},{k * k % 7}.5" for k in range(12)]
    dated = [f"2024-03-04 10:00:{k:02};{k % 5},1;{k * k % 7}" for k in range(12)]
    texts = "\n".join(["time,subject,label,x,y", *rows]), "\n".join(["time;x;y", *dated])
    fuzz(reading("a.csv", name="csv", window=1.6), *texts)


def test_device_tables():
    def lines(spelling):
        return "".join(spelling(k, k % 5, f"{k * k % 7}.5") + "\n" for k in range(24))

    texts = (
        "time,sensor,x\n" + lines(lambda k, x, y: f"{k / 10},{('acc', 'gyro')[k % 2]},{y}"),
        "time,x,y\n" + lines(lambda k, x, y: f"{k / 10},{y}," if k % 2 else f"{k / 10},,{x}"),
        "timestamps,x\n" + lines(lambda k, x, y: f"{1700000000 + k // 4 / 2 + k % 3 / 50},{y}"),
        "1700000000.0,1700000000.0\n8.0,8.0\n" + lines(lambda k, x, y: f"{x},{y}"),
        "bodyparts,a,a,a\ncoords,x,y,likelihood\n" + lines(lambda k, x, y: f"{k},{x},{y},0.{k}"),
        "Sample rate: 8 Hz\n" + lines(lambda k, x, y: f"{x},{y};"),
        "time,x\n" + lines(lambda k, x, y: f"03/15/2024 03:00:{k:02} PM,{y}"),
        "x,who,label\n" + lines(lambda k, x, y: f"{y},{'abc'[k // 8]},{k // 4 % 2}"),
    )
    fuzz(reading("a.csv", name="csv"), *texts)


def test_folders_of_sensors():
    Path("one").mkdir()
    text = "time,x\n" + "".join(f"{1700000000 + k / 4},{k * k % 7}\n" for k in range(12))
    Path("one/Accelerometer.csv").write_text(text)
    fuzz(reading("one/Gyroscope.csv", path="one"), text)


def test_markers():
    pytest.importorskip("mne")
    rows = "".join(f"{k / 8},{k * k % 7},{(0, 1, 0, 0, 0, 2)[k % 6]}\n" for k in range(24))
    fuzz(reading("a.csv", tmax=0.25), "time,x,marker\n" + rows)


def test_the_facts_of_a_format():
    Path("a.csv").write_text("ACME 8\n7,7\n" + "".join(f"{k / 8},{k * k % 7}\n" for k in range(12)))
    facts = {"rate": "ACME (.)", "start": "(7)", "skip": 1, "names": ["a", "b"], "time": "a"}
    facts |= {"recognise": "ACME", "time_unit": "s", "channels": "b", "event_rows": True}
    for change in (mutated, with_one_odd_value):
        fuzz(
            lambda text: read_samples(
                read_config("light", ["data.path=a.csv", f"data.format={text}"])["data"]
            ),
            json.dumps(facts),
            change=change,
        )


def test_arff_files_and_rows_of_series():
    points = "@attribute att1 numeric\n@attribute att2 numeric\n@attribute att3 numeric\n"
    flat = f"% a\n@relation a\n{points}@attribute target {{a,b}}\n@data\n1,?,3,a\n4,2.5,1,b\n"
    nested = f"@attribute all relational\n{points}@end all\n@attribute target numeric\n@data\n"
    fuzz(reading("a.arff"), flat, nested + "'1,2,3\\n4,5,7',1.5\n'3,2,1\\n6,5,3',2\n")
    fuzz(reading("a_TRAIN.tsv"), "1\t2.5\t3\t1\t7\t2\tNaN\n-1\t4\t0.5\t2\t1\t3\t9\n")


def test_matrix_and_label_tables():
    fuzz(reading("m.csv", name="matrices"), "a,b,c\n2,1,0\n1,2,1\n0,1,2\n")
    Path("files").mkdir()
    for name in "abc":
        np.save(f"files/{name}.npy", np.eye(2))
    fuzz(
        reading("t.csv", name="matrices", path="files", table="t.csv"),
        "sample,label,group\na.npy,x,1\nb.npy,y,2\nc.npy,,2\n",
    )


def test_ts_files():
    header = "#a remark\n@problemName a\n@timeStamps false\n@missing false\n@univariate false\n@dimensions 2\n"
    header += "@equalLength true\n@seriesLength 3\n@classLabel true a b\n@data\n"
    fuzz(reading("a.ts", name="ts"), header + "1,2,3:4,5,7:a\n3,2.5,1:6,5,3:b\n")


def with_one_odd_value(text, rng):
    content = node = json.loads(text)
    while True:
        key = rng.choice(list(node) if isinstance(node, dict) else range(len(node)))
        if not (isinstance(node[key], dict | list) and node[key] and rng.random() < 0.8):
            break
        node = node[key]
    node[key] = rng.choice(ODD_VALUES)
    return json.dumps(content)


def test_model_files(signals):
    X, y = signals
    branches = {"a": {"descriptor": "gaussian"}, "b": {"descriptor": "delays"}}
    riemcl.SPDClassifier({"branches": branches}).fit(X, y).model_.save("model")

    def parse(text):
        Path("model/model.json").write_text(text, "utf-8")
        riemcl.load("model").predict(X[:1])

    description = Path("model/model.json").read_text("utf-8")
    fuzz(parse, description)
    fuzz(parse, description, change=with_one_odd_value)
