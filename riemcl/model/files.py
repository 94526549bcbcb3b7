"""A model's folder: model.json and weights.safetensors, and no pickle."""

import hashlib
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.torch
import torch
from torch import Tensor, nn

from riemcl import __version__
from riemcl.config.schema import Config
from riemcl.data.preprocessing import Preprocessing
from riemcl.errors import UserError
from riemcl.model.model import Model, device_of
from riemcl.plugins.registry import build, plugins_in, registry
from riemcl.storage import new_folder, read_json, write_atomically, write_json
from riemcl.training.job import Job, to_bytes
from riemcl.training.loop import without_prefix
from riemcl.training.stages import Sizes

_FORMAT = 1
_DESCRIPTION, _WEIGHTS = "model.json", "weights.safetensors"


def _network(model: Model) -> nn.Module:
    return nn.ModuleDict(
        {"encoder": model.encoder} | ({} if model.head is None else {"head": model.head})
    )


def _plugins(model: Model) -> list[dict[str, str]]:
    specs = {"descriptor": model.config.descriptor, "encoder": model.encoder_spec}
    if model.config.train:
        specs["head"] = model.config.train.head
    used = [plugin for kind, spec in specs.items() for plugin in plugins_in(kind, spec)]
    return [
        {"kind": p.kind, "name": p.name, "package": p.package, "version": p.version} for p in used
    ]


def save_model(model: Model, folder: Path) -> None:
    fitted = model.preprocessing
    tensors = {f"network.{key}": value for key, value in _network(model).state_dict().items()}
    weights = to_bytes(
        tensors | ({} if fitted.whiteners is None else {"whiteners": fitted.whiteners})
    )
    description = {
        "format": _FORMAT,
        "riemcl": __version__,
        "plugins": _plugins(model),
        "classes": model.classes.tolist(),
        "layout": model.layout,
        "shape": model.shape,
        "sizes": asdict(model.sizes),
        "preprocessing": {
            key: getattr(fitted, key)
            for key in ("scale", "magnitude", "shortest", "recenter", "domains")
        },
        "default_domain": model.default_domain,
        "encoder": model.encoder_spec,
        "config": model.config.plain(),
        "weights_sha256": hashlib.sha256(weights).hexdigest(),
    }
    with new_folder(folder) as partial:
        write_atomically(partial / _WEIGHTS, weights)
        write_json(partial / _DESCRIPTION, description)


def _weights(path: Path, digest: str) -> dict[str, Tensor]:
    if not path.is_file():
        raise UserError(f"{path} is missing")
    content = path.read_bytes()
    if hashlib.sha256(content).hexdigest() != digest:
        raise UserError(f"{path} is truncated or damaged: copy the model's folder again")
    return safetensors.torch.load(content)


def _require_plugins(plugins: list[dict[str, str]], folder: Path) -> None:
    for plugin in plugins:
        if all(found.name != plugin["name"] for found in registry().plugins(plugin["kind"])):
            raise UserError(
                f"{folder} needs the {plugin['kind']} '{plugin['name']}' from the package {plugin['package']} "
                f"{plugin['version']}, which is not installed. {' '.join(registry().problems)}".strip()
            )


def _restore(saved: dict[str, Any], folder: Path, device: torch.device) -> Model:
    _require_plugins(saved["plugins"], folder)
    tensors = _weights(folder / _WEIGHTS, saved["weights_sha256"])
    config, sizes, job = Config.model_validate(saved["config"]), Sizes(**saved["sizes"]), Job(0)
    descriptor = build(
        "descriptor", config.descriptor, "descriptor", channels=sizes.channels, sfreq=sizes.sfreq
    )
    with job.seeded("encoder"):
        encoder = build("encoder", saved["encoder"], "encoder", **sizes.before_encoder())
    model = Model(
        config=config,
        encoder_spec=saved["encoder"],
        layout=saved["layout"],
        shape=tuple(saved["shape"]),
        sizes=sizes,
        preprocessing=Preprocessing(
            descriptor, whiteners=tensors.get("whiteners"), **saved["preprocessing"]
        ),
        encoder=encoder.to(device, getattr(torch, config.dtype)).eval(),
        head=None,
        classes=np.array(saved["classes"]),
        device=device,
        default_domain=saved["default_domain"],
    )
    model.head = model._new_head(job) if config.train else None
    _network(model).load_state_dict(without_prefix("network.", tensors))
    return model


def load(folder: str | Path, device: str = "auto") -> Model:
    """Opens a model's folder, or the output folder of `fit` or `adapt`, whatever device it was trained on."""
    folder = Path(folder)
    if (folder / "model" / _DESCRIPTION).exists():
        folder /= "model"
    if not (folder / _DESCRIPTION).is_file():
        hint = (
            f" A run's models are in {folder}/folds/K/model." if (folder / "folds").is_dir() else ""
        )
        raise UserError(f"{folder} is not a model's folder: it has no {_DESCRIPTION}.{hint}")
    try:
        return _restore(read_json(folder / _DESCRIPTION, _FORMAT), folder, device_of(device))
    except UserError:
        raise
    except (KeyError, TypeError, ValueError, RuntimeError) as error:
        raise UserError(
            f"{folder / _DESCRIPTION} does not describe these weights: {error!r:.200}"
        ) from error
