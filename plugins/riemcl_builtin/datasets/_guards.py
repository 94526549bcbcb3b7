"""Turns what goes wrong while reading into a message for the user."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from types import ModuleType

from riemcl import MAX_UNPACKED_BYTES, UserError


@contextmanager
def reading(source: object) -> Iterator[None]:
    """Names the file that a decoder fails on. Decoders raise every kind of exception on bad input."""
    try:
        yield
    except UserError:
        raise
    except Exception as error:
        cause = str(error).strip().partition("\n")[0] or type(error).__name__
        raise UserError(f"Cannot read {source}: {cause}") from error


def import_extra(module: str, extra: str) -> ModuleType:
    try:
        return import_module(module)
    except ImportError as error:
        raise UserError(
            f'This dataset needs {module} ({error}). In your clone of riemcl, run: pip install ".[{extra}]"'
        ) from error


class MemoryBudget:
    """Stops a read whose unpacked size passes the limit."""

    def __init__(self, advice: str) -> None:
        self._advice = advice
        self._spent = 0

    def spend(self, size: int, source: object) -> None:
        self.require_room(size, source)
        self._spent += size

    def require_room(self, size: int, source: object) -> None:
        if self._spent + size > MAX_UNPACKED_BYTES:
            limit = MAX_UNPACKED_BYTES / 2**30
            raise UserError(
                f"{source}: the data unpack to over the limit of {limit:g} GiB. {self._advice}"
            )
