"""Whether a config asks for one network, for branches of its own, or for `auto`."""

from typing import Any

from riemcl.errors import UserError

_NETWORK_KEYS = ("descriptor", "encoder")
_TRAIN_KEYS = (
    *("epochs", "batch_size", "domains_per_batch", "optimizer", "augmentations", "losses"),
    *("head", "freeze_encoder", "penalty", "copies", "invariance"),
)
_RECIPE_KEYS = {
    *_NETWORK_KEYS,
    "pretrain",
    "alternatives",
    *(f"train.{key}" for key in _TRAIN_KEYS),
}


def _dotted_keys(section: Any, prefix: str = "") -> set[str]:
    if not isinstance(section, dict):
        return set()
    inner = (_dotted_keys(value, f"{prefix}{key}.") for key, value in section.items())
    return {prefix + key for key in section}.union(*inner)


def chooses_a_recipe(settings: dict[str, Any]) -> bool:
    """Whether it sets, or sweeps over, anything about the network or its training."""
    sweep = settings.get("sweep")
    swept = _dotted_keys(sweep.get("space")) if isinstance(sweep, dict) else set()
    keys = _dotted_keys(settings) | swept
    recipe = any(f"{key}.".startswith(f"{known}.") for key in keys for known in _RECIPE_KEYS)
    return recipe or settings.get("train", {}) is None


def with_branches_settled(settings: dict[str, Any]) -> dict[str, Any]:
    """The settings with `branches` spelt out: a mapping, a preset's name, or None for one network."""
    branches = settings.get("branches", None if chooses_a_recipe(settings) else "auto")
    network = [key for key in _NETWORK_KEYS if settings.get(key)]
    if isinstance(branches, dict) and not any(one is not None for one in branches.values()):
        raise UserError("branches is empty: name one, or write `branches: auto`")
    if isinstance(branches, dict) and network:
        raise UserError(
            f"a config has either `branches` or `{network[0]}`: move {network[0]} into a branch"
        )
    return settings | {"branches": None if network else branches}
