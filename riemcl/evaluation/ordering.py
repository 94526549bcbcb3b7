"""Names in the order that people expect."""

import re
from collections.abc import Iterable


def _key(name: str) -> list[str]:
    pieces = re.split(r"([0-9]+)", name)
    return [piece.zfill(20) if k % 2 else piece for k, piece in enumerate(pieces)]


def in_natural_order(names: Iterable[object]) -> list[str]:
    """Each name once, with S2 before S10."""
    return sorted(sorted(set(map(str, names))), key=_key)
