"""Puts the channels of a dataset's CSV files in one order, by their names."""

from pathlib import Path

import numpy as np

from riemcl import UserError, listing, warn
from riemcl_builtin.datasets._columns import looks_like_counter, says_clock_or_marker
from riemcl_builtin.datasets._csv_matrix import NamedMatrix


class NamedChannels:
    """`names` are the channels asked for, else those of the first file that names its own."""

    def __init__(self, layout: str, wanted: list[str] | None) -> None:
        self._layout = layout
        self._chosen = wanted is not None
        self._has_looked = False
        self._agree = True
        self._names = wanted

    @property
    def names(self) -> list[str] | None:
        return self._names if self._agree else None

    def arranged(self, matrix: NamedMatrix, path: Path) -> np.ndarray:
        values = matrix.values
        own = matrix.rows if self._layout == "channels_time" else matrix.columns
        if self._layout == "spd" and values.shape[0] != values.shape[1]:
            return values
        if not (self._chosen or self._has_looked or self._layout == "spd"):
            self._has_looked = True
            _warn_of_clocks(values if self._layout == "channels_time" else values.T, own, path)
        if self._chosen and own is None:
            count = values.shape[self._layout != "channels_time"]
            own = [str(position) for position in range(1, count + 1)]
        self._names = self._names or own
        if own is None or self._names is None:
            return values
        place = {name.casefold(): index for index, name in enumerate(own)}
        place |= {name: index for index, name in enumerate(own)}
        order = [place.get(name, place.get(name.casefold(), -1)) for name in self._names]
        if missing := [name for name, index in zip(self._names, order, strict=True) if index < 0]:
            message = f"{path} has no channel {listing(missing)}. Its channels: {listing(own, 12)}."
            if self._chosen:
                raise UserError(f"data.channels: {message}")
            if self._agree:
                warn(f"{message} They are taken by position.")
            self._agree = False
            return values
        if not self._chosen and len(own) > len(order):
            return values  # refused for its size
        if self._layout == "spd":
            return values[np.ix_(order, order)]
        return values[order] if self._layout == "channels_time" else values[:, order]


def _warn_of_clocks(channels: np.ndarray, names: list[str] | None, path: Path) -> None:
    names = names or [str(position) for position in range(1, len(channels) + 1)]
    pairs = zip(names, channels, strict=True)
    if odd := [name for name, x in pairs if says_clock_or_marker(name) or looks_like_counter(x)]:
        rest = ",".join(name for name in names if name not in odd)
        warn(
            f"{path}: {listing(odd)} look(s) like a clock, counter or marker, but is read as a channel. "
            f"Set 'data.channels=[{rest}]', or read the files as long tables with data.name=csv."
        )
