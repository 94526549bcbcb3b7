"""What riemcl raises and warns with."""

import warnings
from collections.abc import Iterable
from difflib import get_close_matches


class UserError(ValueError):
    """A mistake in the user's config or data. The command line prints it without a traceback."""


class DataWarning(UserWarning):
    """Something that may spoil a result. A run keeps these in its result and its report."""


def warn(message: str) -> None:
    warnings.warn(message, DataWarning, stacklevel=2)


def did_you_mean(word: object, known: Iterable[str]) -> str:
    """The end of a message about an unknown word: its nearest match, or else every choice."""
    choices = sorted(known)
    close = get_close_matches(str(word).lower(), choices, n=1)
    if close:
        return f"Did you mean '{close[0]}'?"
    return f"Choose from: {', '.join(choices)}." if choices else "There are none to choose from."
