"""Lays the user's settings over the defaults, and checks every key."""

from pathlib import Path
from typing import Any

from pydantic import NonNegativeFloat, ValidationError

from riemcl.config.reading import KEYED_BY_NAME, ON_DEFAULTS
from riemcl.config.schema import Config, DataKeys, Section, Spec
from riemcl.errors import UserError
from riemcl.plugins.options import explain
from riemcl.plugins.registry import as_spec, registry, resolve

_PLUGIN_KEYS = {
    "descriptor": "descriptor",
    "protocol": "protocol",
    "encoder": "encoder",
    "head": "head",
}
_KIND_IN = {"augmentations": "augmentation", "losses": "loss"}


class _Weight(Section):
    weight: NonNegativeFloat = 1.0


def checked(model: type[Section], values: Any, key: str = "") -> Any:
    try:
        return model.model_validate(values)
    except ValidationError as error:
        raise explain(error, model, key) from None


def _named_set(given: Any, default: dict[str, Spec], key: str) -> dict[str, Spec]:
    if given is None:
        return {}
    if not isinstance(given, dict):
        raise UserError(
            f"{key}: expected a mapping keyed by name, such as {{name: {{}}}}, not {given!r}"
        )
    for name, options in given.items():
        if (
            name != ON_DEFAULTS
            and not isinstance(options, dict)
            and not (options is None and ON_DEFAULTS in given)
        ):
            raise UserError(
                f"{key}.{name} needs a mapping of options: write `{name}: {{}}` for the defaults"
            )
    if ON_DEFAULTS not in given:
        return given
    changes = {name: options for name, options in given.items() if name != ON_DEFAULTS}
    return {
        name: default.get(name, {}) | options
        for name, options in (default | changes).items()
        if options is not None
    }


def _over(default: dict[str, Any], given: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    """A plugin that the user names starts from its own defaults; one left unnamed starts from the run's."""
    merged = default | given
    for key, value in given.items():
        if key in KEYED_BY_NAME and prefix:
            merged[key] = _named_set(value, default.get(key, {}), prefix + key)
        elif key in _PLUGIN_KEYS:
            spec = as_spec(value, prefix + key)
            merged[key] = spec if spec.keys() & {"name", "from"} else default.get(key, {}) | spec
        elif isinstance(value, dict) and key in ("pretrain", "train", "optimizer"):
            merged[key] = _over(default.get(key) or {}, value, f"{prefix}{key}.")
    return merged


def split_data(data: Spec) -> tuple[Spec, DataKeys]:
    """The dataset's own spec, and the keys that every dataset has."""
    name = str(data.get("name"))
    claimed = {p.name: p.signature.names for p in registry().plugins("dataset")}.get(name, [])
    shared = {key: data[key] for key in DataKeys.model_fields if key in data}
    own = {key: value for key, value in data.items() if key not in shared or key in claimed}
    return own, checked(DataKeys, shared, "data")


def resolve_data(data: Any) -> Spec:
    own, shared = split_data(as_spec(data, "data"))
    return shared.model_dump() | resolve("dataset", own, "data")


def _resolve_set(specs: dict[str, Spec], kind: str, key: str) -> dict[str, Spec]:
    resolved = {}
    for name, options in specs.items():
        options, weight = dict(options), {}
        if kind == "loss":
            given = {"weight": options.pop("weight")} if "weight" in options else {}
            weight = checked(_Weight, given, f"{key}.{name}").model_dump()
        resolved[name] = weight | resolve(kind, options | {"name": name}, f"{key}.{name}")
        del resolved[name]["name"]
    return resolved


def _resolve_plugins(section: dict[str, Any], prefix: str = "") -> None:
    for key, value in section.items():
        if key == "encoder" and "from" in value:
            if len(value) > 1:
                raise UserError(
                    "encoder: `from` takes no other options, since the saved model fixes them"
                )
            section[key] = {"from": str(Path(str(value["from"])).expanduser().absolute())}
        elif key in _PLUGIN_KEYS and "name" in value:
            section[key] = resolve(_PLUGIN_KEYS[key], value, prefix + key)
        elif key in _KIND_IN:
            section[key] = _resolve_set(value, _KIND_IN[key], prefix + key)
        elif key in ("pretrain", "train") and value is not None:
            _resolve_plugins(value, f"{key}.")


def resolve_config(settings: dict[str, Any], defaults: dict[str, Any]) -> Config:
    """With no defaults yet, this checks all that can be checked before the data is read."""
    merged = _over(defaults, settings)
    if isinstance(merged.get("data"), str):
        merged["data"] = {"name": merged["data"]}
    if "scale" in merged and merged["scale"] in (None, False, "None"):
        merged["scale"] = "none"
    values = checked(Config, merged).plain()
    _resolve_plugins(values)
    return Config.model_validate(values)
