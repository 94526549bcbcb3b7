"""The files that `audit` and `suggest` write."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from riemcl.data.samples import Samples
from riemcl.errors import UserError
from riemcl.labelling.contact_sheet import contact_sheet
from riemcl.storage import csv_text, refuse_existing, write_atomically

Columns = dict[str, np.ndarray]

_MOST_ON_A_SHEET = 120


def whereabouts(samples: Samples) -> Columns:
    """Where to look at a window that was cut from a recording."""
    if samples.sources is None or samples.spans is None:
        return {}
    return {"start": samples.spans[:, 0], "end": samples.spans[:, 1], "recording": samples.sources}


@dataclass(frozen=True)
class Outputs:
    """Files that do not exist yet. An earlier list may hold someone's labels by now."""

    table: Path | None
    sheet: Path | None

    @staticmethod
    def of(table: str | Path | None, sheet: str | Path | None) -> "Outputs":
        outputs = Outputs(*(Path(path) if path else None for path in (table, sheet)))
        for path, flag, suffix in (
            (outputs.table, "out", ".csv"),
            (outputs.sheet, "sheet", ".png"),
        ):
            if path and path.suffix.lower() != suffix:
                raise UserError(f"--{flag} must name a {suffix} file, not {path}")
        outputs._refuse_existing()
        return outputs

    def _refuse_existing(self) -> None:
        for path in filter(None, (self.table, self.sheet)):
            refuse_existing(path)

    def check(self, samples: Samples) -> None:
        if self.sheet and samples.layout != "frames":
            raise UserError(f"--sheet draws images, but the data is {samples.layout}")

    def write(self, columns: Columns, samples: Samples, notes: list[str]) -> None:
        """`samples` and `notes`, which the sheet shows, are in the order of the rows."""
        self._refuse_existing()
        if self.table:
            rows = zip(*(values.tolist() for values in columns.values()), strict=True)
            write_atomically(self.table, csv_text([list(columns), *rows]))
        if self.sheet:
            shown = np.arange(min(len(samples), _MOST_ON_A_SHEET))
            write_atomically(self.sheet, contact_sheet(samples[shown], notes[: len(shown)]))
