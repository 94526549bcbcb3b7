"""Label, group, domain and split for every file dataset: from folders, a pattern or a table."""

import unicodedata
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

import numpy as np

from riemcl import Data, Layout, UserError, listing, warn

from ._csv import to_number
from ._files import Source
from ._pattern import Pattern
from ._roles import EMPTY_CELLS, ROLES, SPLITS, UNLABELLED, Tags, tags_from
from ._table import Entry, entries_by_name, read_table

FolderRole = Literal["label", "group"]


class Tagger:
    """A pattern replaces what folders say, and a table's columns replace both."""

    def __init__(
        self,
        sources: Sequence[Source],
        pattern: str | None,
        table: Path | None,
        folder_role: FolderRole = "label",
    ) -> None:
        entries = read_table(table, "table", ROLES) if table else []
        self._listed = {
            name: _agreed_tags(rows)
            for name, rows in (entries_by_name(entries, sources) if entries else {}).items()
        }
        table_roles = set().union(*self._listed.values())
        if pattern:
            tags = _pattern_tags(sources, pattern)
        else:
            tags = _folder_tags(sources, None if folder_role in table_roles else folder_role)
        self._named = {
            source.name: {role: value for role, value in own.items() if role not in table_roles}
            for source, own in zip(sources, tags, strict=True)
        }
        listed_files = {name.rpartition("#")[0] for name in self._listed} | set(self._listed)
        if table and (
            absent := [source.name for source in sources if source.name not in listed_files]
        ):
            warn(f"{table} has no row for {listing(absent)}.")

    def tags(self, source: Source, index: int | None = None) -> Tags:
        """The tags of a file, or of the sample `index` within it."""
        own = self._listed.get(source.sample_name(index), {})
        return self._named[source.name] | self._listed.get(source.name, {}) | own


def _pattern_tags(sources: Sequence[Source], template: str) -> list[Tags]:
    pattern = Pattern(template)
    matches = [pattern.match(source) for source in sources]
    if missed := [
        source.name for source, tags in zip(sources, matches, strict=True) if tags is None
    ]:
        warn(
            f"data.pattern '{template}' does not match {listing(missed)}, so it gives them no label or group."
        )
    return [tags or {} for tags in matches]


def _folder_tags(sources: Sequence[Source], role: FolderRole | None) -> list[Tags]:
    folders = [source.name.split("/")[:-1] for source in sources]
    split_level = _split_level(folders)
    tags: list[Tags] = [{} for _ in sources]
    for own, path in zip(tags, folders, strict=True):
        if (
            split_level is not None
            and len(path) > split_level
            and path[split_level].lower() in SPLITS
        ):
            own["split"] = path.pop(split_level)
        if path and role:
            own[role] = path[-1 if role == "label" else 0].strip()
    if role == "label" and len({tuple(path[:-1]) for path in folders if len(path) > 1}) > 1:
        source, own = next(
            (s, t) for s, t, path in zip(sources, tags, folders, strict=True) if len(path) > 1
        )
        warn(
            f"{source.name} gets the label '{own['label']}', and the folders above that are ignored. "
            "Say what they are with data.pattern, such as '{subject}/{label}/*'."
        )
    return tags


def _split_level(folders: list[list[str]]) -> int | None:
    """The depth at which every folder is a split: `train` beside `car` and `bus` is a class."""
    for level in range(max(map(len, folders))):
        names = {path[level].lower() for path in folders if len(path) > level}.difference(
            UNLABELLED
        )
        if names and names <= SPLITS.keys():
            return level
    return None


def _agreed_tags(entries: list[Entry]) -> Tags:
    first = entries[0]
    for entry in entries:
        if entry.values != first.values:
            raise entry.row.error(
                f"'{entry.file}' is also on line {first.row.line}, with other values."
            )
    split = first.values.get("split", "")
    if split and split.lower() not in SPLITS:
        raise first.row.error(f"the split is '{split}'. Write train, val or test.")
    # A fixed order keeps a domain's name the same whichever column comes first.
    return tags_from((column, first.values[column]) for column in ROLES if column in first.values)


def tagged_data(
    recordings: Sequence[np.ndarray],
    layout: Layout,
    names: list[str],
    tags: list[Tags],
    settled: dict[str, Any],
    sfreq: float | None = None,
) -> Data:
    labels = _labels([own.get("label", "") for own in tags])
    _warn_of_near_twins("labels", labels)
    return Data(
        recordings,
        layout,
        labels=labels if any(labels) else None,
        names=names,
        groups=_filled("group", names, tags),
        domains=_filled("domain", names, tags),
        is_train=_is_train(names, labels, tags),
        sfreq=sfreq,
        settled=settled,
    )


def _labels(texts: list[str]) -> list[str]:
    """Empty where unlabelled. Among fractions or negative numbers, -1 is one of them and a comma is a point."""
    known = {text for text in set(texts) if text.lower() not in UNLABELLED} - set(EMPTY_CELLS)
    numbers = [to_number(text) for text in known]
    if None not in numbers and any(number and (number % 1 or number < 0) for number in numbers):
        return [text.replace(",", ".") if text in known or text == "-1" else "" for text in texts]
    return [text if text in known else "" for text in texts]


def _warn_of_near_twins(what: str, values: list[str]) -> None:
    seen: dict[str, str] = {}
    for value in dict.fromkeys(values):
        plain = " ".join(unicodedata.normalize("NFKC", value).casefold().split())
        twin = seen.setdefault(plain.removesuffix(".0").rstrip("."), value)
        if twin != value:
            warn(
                f"The {what} '{twin}' and '{value}' differ only in case, spacing or spelling, and are kept apart."
            )


def _filled(role: str, names: list[str], tags: list[Tags]) -> list[str] | None:
    values = [own.get(role, "") for own in tags]
    if not any(values):
        return None
    _warn_of_near_twins(f"{role}s", values)
    if missing := [name for name, value in zip(names, values, strict=True) if not value]:
        warn(
            f"No {role} is given for {listing(missing)}: each such file counts as a {role} of its own."
        )
    return [value or name.partition("#")[0] for name, value in zip(names, values, strict=True)]


def _is_train(names: list[str], labels: list[str], tags: list[Tags]) -> list[bool] | None:
    splits = [SPLITS.get(own.get("split", "").lower()) for own in tags]
    if not any(splits):
        return None
    if missing := [
        name
        for name, label, split in zip(names, labels, splits, strict=True)
        if label and not split
    ]:
        raise UserError(f"Other samples are marked train or test, but not {listing(missing)}.")
    held_out = "test" if "test" in splits else "val"
    if held_out == "test" and "val" in splits:
        warn("The data have both a val and a test part: val joins the training part.")
    return [split != held_out for split in splits]
