"""`riemcl benchmark`: tells its configs, paths and overrides apart."""

import re
from pathlib import Path
from typing import Any

from typer.core import TyperCommand


def is_override(word: str) -> bool:
    """A file's name may hold an equals sign too."""
    return bool(re.match(r"[\w.+-]+=", word)) and not Path(word).exists()


class ManyPaths(TyperCommand):
    """Lets one --data take many paths, as a shell's pattern gives them."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        words: list[str] = []
        takes_paths = False
        for word in args:
            if word.startswith("--"):
                takes_paths = word.partition("=")[0] == "--data"
            elif takes_paths and words[-1] != "--data" and not is_override(word):
                words.append("--data")
            words.append(word)
        return super().parse_args(ctx, words)
