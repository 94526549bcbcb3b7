"""Prints options.md from the config's schema and the plugins' signatures. `make docs` runs it."""

import inspect

from pydantic import BaseModel

from riemcl.config import schema
from riemcl.plugins.options import as_typed
from riemcl.plugins.registry import KINDS, registry

_BY_THE_DATA = {"descriptor", "protocol", "encoder", "pretrain", "train", "head", "alternatives"}
_BY_THE_DATA_IN_PRETRAINING = {"views", "domains_per_batch", "augmentations", "losses"}


def _keys(title: str, section: type[BaseModel], by_the_data: set[str]) -> None:
    print(f"\n### {title}\n\n| key | default | meaning |\n|---|---|---|")
    for key, field in section.model_fields.items():
        default = "required" if field.is_required() else f"`{as_typed(field.default)}`"
        default = "[by the data](configs.md#defaults)" if key in by_the_data else default
        print(f"| `{key}` | {'' if key == 'optimizer' else default} | {field.description} |")


print(
    "# Options\n\nGenerated from the code by `make docs`. `riemcl list` also shows the plugins of other packages."
)
print("\n## Config keys")
_keys("Top level", schema.Config, _BY_THE_DATA)
_keys("`data`, beside the dataset's options", schema.DataKeys, set())
_keys("`protocol`, beside the plugin's options", schema.ProtocolKeys, set())
_keys("`pretrain`", schema.Pretrain, _BY_THE_DATA_IN_PRETRAINING)
_keys("`train`", schema.Train, _BY_THE_DATA)
_keys("`optimizer`, in `pretrain` and `train`", schema.Optimizer, set())
found = registry()
for kind in KINDS:
    print(f"\n## Kind: {kind}")
    for plugin in found.plugins(kind):
        if plugin.package == "riemcl":
            options = ", ".join(f"`{option}`" for option in plugin.signature.describe()) or "none"
            print(f"\n### `{plugin.name}`\n\n{inspect.getdoc(plugin.cls)}\n\nOptions: {options}.")
