import numpy as np
import pandas as pd

RATE, CLASSES = 20, ["rest", "run", "walk"]
CHEAP = {"branches": {"only": {"descriptor": "covariance", "encoder": "tangent"}}, "baselines": []}


def recording(seed, gain=1.5, bouts=12, seconds=(8, 16), codes=None):
    """A long table in which class k multiplies channel k. Windows of a second often mistake it."""
    rng = np.random.default_rng(seed)
    codes = rng.integers(1, 3, bouts).cumsum() % 3 if codes is None else np.array(codes)
    codes = codes.repeat(rng.integers(seconds[0] * RATE, seconds[1] * RATE + 1, len(codes)))
    values = rng.standard_normal((len(codes), 3)) * (1 + (gain - 1) * np.eye(3)[codes])
    table = pd.DataFrame(values.round(5), columns=["x", "y", "z"])
    return table.assign(time=table.index / RATE, label=np.array(CLASSES)[codes])


def people(count=4, **options):
    tables = [recording(seed, **options).assign(subject=f"s{seed}") for seed in range(count)]
    return pd.concat(tables, ignore_index=True)


def config_on(table, path="train.csv", **keys):
    table.to_csv(path, index=False)
    return CHEAP | {"data": {"path": str(path), "window": 1}} | keys


def signal_of(table):
    return table[["x", "y", "z"]].to_numpy()


def label_of_each_row(events):
    rows = ((events.end - events.start) * RATE).round().astype(int)
    return events.label.to_numpy().repeat(rows)
