"""How to read the suite's sets, as datasets/ describes them to `riemcl benchmark`."""

from dataclasses import dataclass
from pathlib import Path

import yaml

_NAMES = (
    *("epilepsy", "handwriting", "libras", "natops", "racket_sports", "scp1"),
    *("msr_action3d", "motionsense", "myo", "physionet", "imagery", "p300"),
)


@dataclass(frozen=True)
class Case:
    layout: str
    sfreq: float | None


def _case(name: str) -> Case:
    (file,) = Path(__file__).with_name("datasets").rglob(f"{name}.yaml")
    data = yaml.safe_load(file.read_text("utf-8"))["data"]
    return Case(data["layout"], data.get("sfreq"))


CASES = {name: _case(name) for name in _NAMES}
