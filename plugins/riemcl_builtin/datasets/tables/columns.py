"""What each column of a long table is: the time, a tag such as the label, a channel, or none."""

import re
from collections.abc import Collection, Mapping, Sequence
from difflib import get_close_matches

import numpy as np

from riemcl import UserError, listing
from riemcl_builtin.datasets._columns import looks_like_counter, plain_name, says_clock_or_marker
from riemcl_builtin.datasets.tables.sheet import Head, Sheet

# In order of preference. A name may go on with _id, _name, _no or _label.
_USUAL = {
    "label": "label labels class activity gesture target condition exercise category",
    "group": "group subject participant user person patient subj volunteer",
    "domain": "domain session",
    "recording": "recording trial run take repetition series sequence segment epoch file id",
    "split": "split",
}
_TIME = re.compile(
    r"(time_?stamps?|date_?time|time|seconds?|secs?|millis(econds)?|elapsed|date|t|ts)"
    r"(_(in_)?(s|secs?|seconds|ms|millis(econds)?|[uµ]s|ns|nanos|utc|unix|elapsed|formatted))?"
    r"|\w+_(time|timestamps?)"
)
# Where a device writes its signal beside much else: OpenBCI's GUI, and Mind Monitor for Muse.
_DEVICE_SIGNALS = re.compile(r"EXG Channel [0-9]+|RAW_(TP9|AF7|AF8|TP10)")
# Why a column is no channel, where it may be a tag instead.
MAY_BE_TAGS = ("text", "constant", "codes that seldom change", "constant in each stretch")


def find_column(head: Head, wanted: str) -> str | None:
    """The column of this name, else the only one that differs in case or punctuation."""
    if wanted in head.names:
        return wanted
    alike = [name for name in head.names if plain_name(name) == plain_name(wanted)]
    return alike[0] if len(alike) == 1 else None


def lacks(head: Head, option: str, wanted: Sequence[str]) -> UserError:
    close = get_close_matches(wanted[0], head.names, n=1) if len(wanted) == 1 else []
    hint = f"Did you mean '{close[0]}'? " if close else ""
    return UserError(
        f"data.{option}: {head.path} has no column {listing(map(repr, wanted))}. "
        f"{hint}Its columns: {listing(head.names, 20)}."
    )


def roles_in(
    head: Head,
    given: Mapping[str, str | bool | None],
    channels: Collection[str],
    optional: Collection[str],
) -> dict[str, str]:
    """The column of each role: the one given, else one with a usual name. False turns a role off."""
    roles = {}
    for role, wanted in given.items():
        if isinstance(wanted, str):
            if found := find_column(head, wanted):
                roles[role] = found
            elif wanted not in optional:
                raise lacks(head, role, [wanted])
    taken = {*roles.values(), *(find_column(head, name) for name in channels)}
    for role, wanted in given.items():
        free = [name for name in head.names if name not in taken]
        if role not in roles and wanted is not False and (found := _usual(head, role, free)):
            roles[role] = found
            taken.add(found)
    return roles


def _usual(head: Head, role: str, names: list[str]) -> str | None:
    if role == "time":
        clocks = [name for name in names if _TIME.fullmatch(plain_name(name))]
        # The finest: a `date` often stands beside the time of day.
        return max(clocks, key=lambda name: len(set(head.cells(name))), default=None)
    for word in _USUAL[role].split():
        for name in names:
            if re.fullmatch(rf"{word}(_?(id|name|no|label))?", plain_name(name)):
                return name
    return None


def other_tags(head: Head, roles: Mapping[str, str], channels: Collection[str]) -> list[str]:
    """Further columns such as `run` beside `trial`, whose changes also part recordings."""
    taken = {*roles.values(), *(find_column(head, name) for name in channels)}
    free = [name for name in head.names if name not in taken]
    return [name for name in free if _usual(head, "recording", [name])]


def choose_channels(
    sheets: Sequence[Sheet], taken: Collection[str]
) -> tuple[list[str], dict[str, str]]:
    """The columns that hold a signal, and for each of the others why it does not."""
    head = sheets[0].head
    free = [name for name in head.names if name not in taken]
    if signals := [name for name in free if _DEVICE_SIGNALS.fullmatch(name)]:
        return signals, {name: "not EEG" for name in free if name not in signals}
    left_out = reasons(sheets, free)
    channels = [name for name in free if name not in left_out]
    if not channels:
        raise UserError(
            f"No column of {head.path} looks like a signal: {describe(left_out) or 'none is left'}. "
            "Name the channels in data.channels."
        )
    return channels, left_out


def reasons(sheets: Sequence[Sheet], names: Sequence[str]) -> dict[str, str]:
    """Those of the columns that hold no signal, each with the reason."""
    return {name: why for name in names if (why := _why_not_a_channel(sheets, name))}


def describe(left_out: Mapping[str, str]) -> str:
    return listing((f"{name} ({reason})" for name, reason in left_out.items()), 12)


def _why_not_a_channel(sheets: Sequence[Sheet], name: str) -> str:
    """Empty for a channel. One file with a signal in it is enough."""
    reason = "not in every file"
    columns = [find_column(sheet.head, name) for sheet in sheets]
    if None in columns and says_clock_or_marker(name):
        return reason
    for sheet, column in zip(sheets, columns, strict=True):
        if column and not (reason := _why_not_here(sheet, column)):
            break
    return reason


def _why_not_here(sheet: Sheet, name: str) -> str:
    if sheet.column(name).notna().mean() < 0.5:
        return "empty" if sheet.column(name).isna().all() else "mostly empty"
    if says_clock_or_marker(name) or _TIME.fullmatch(plain_name(name)):
        return "a clock, counter or marker"
    if not sheet.head.is_numeric(name) or sheet.column(name).dtype.kind == "b":
        return "text"
    values = sheet.numbers(name)
    values = values[~np.isnan(values)]
    if looks_like_counter(values):
        return "a counter"
    changes = np.count_nonzero(np.diff(values))
    if not changes:
        return "constant"
    if changes < len(values) / 20 and (values == values.round()).all():
        return "codes that seldom change"
    # Such as a wearer's weight, by which a model would know the wearer.
    is_steady = changes < len(values) / 8 and len(values) == len(sheet)
    if is_steady and sheet.tag_changes()[np.diff(values) != 0].all():
        return "constant in each stretch"
    return ""
