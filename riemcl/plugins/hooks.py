"""The one hook that a plugin package implements."""

from typing import TYPE_CHECKING

import pluggy

if TYPE_CHECKING:
    from riemcl.plugins.registry import Registry

hookimpl = pluggy.HookimplMarker("riemcl")


@pluggy.HookspecMarker("riemcl")
def riemcl_register(registry: "Registry") -> None:
    """Call `registry.add(kind, name, cls)` for each plugin of the package."""
