"""A finished run, as its result.json and config.yaml describe it."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, cast

import yaml

from riemcl.errors import UserError
from riemcl.evaluation.results import Summary
from riemcl.storage import read_json

_RESULT_KEYS = {
    "scores",
    "transductive",
    "baseline_metric",
    "data",
    "classes",
    "folds",
    "warnings",
    "versions",
}
_CONFIG_KEYS = {"seed", "data", "protocol", "encoder", "pretrain", "train"}


@dataclass(frozen=True)
class Run:
    name: str
    result: Summary
    config: dict[str, Any]
    config_text: str

    @property
    def scores(self) -> dict[str, Any]:
        return self.result["scores"]

    @property
    def main_score(self) -> str:
        """The score that sentences and charts use."""
        return self.result.get("sweep", {}).get("score", "accuracy")

    @property
    def baselines(self) -> list[str]:
        return [method for method in self.scores if method != "model"]

    @property
    def chosen_keys(self) -> set[str]:
        """The settings that each fold chose by validation, and that may therefore differ from the config."""
        swept = self.result.get("sweep", {}).get("keys", ())
        return {
            *swept,
            *(key for changes in self.config.get("alternatives") or () for key in changes),
        }

    @property
    def repeats_one_split(self) -> bool:
        return self.config["protocol"].get("name") == "given" and len(self.result["folds"]) > 1


def as_text(value: Any) -> str:
    """A setting on one line, much as a config would spell it."""
    if isinstance(value, dict):
        options = ", ".join(
            f"{key}: {as_text(option)}" for key, option in value.items() if key != "name"
        )
        return (
            f"{value['name']} ({options})".removesuffix(" ()")
            if "name" in value
            else f"{{{options}}}"
        )
    if isinstance(value, list):
        return f"[{', '.join(map(as_text, value))}]"
    if isinstance(value, float):
        return f"{value:.6g}"
    return json.dumps(value) if value is None or isinstance(value, bool) else str(value)


def _read_run(folder: Path, name: str) -> Run:
    result_path, config_path = folder / "result.json", folder / "config.yaml"
    if not folder.is_dir():
        raise UserError(f"{folder} is not a folder: name the folder of a finished run")
    for path in (result_path, config_path):
        if not path.is_file():
            raise UserError(f"{folder} is not a finished run: it has no {path.name}")
    result = read_json(result_path)
    if not result.keys() >= _RESULT_KEYS:
        raise UserError(f"{result_path} is truncated or damaged")
    text = config_path.read_text(encoding="utf-8", errors="replace")
    try:
        config = yaml.safe_load(text)
    except yaml.YAMLError:
        config = None
    if not (isinstance(config, dict) and config.keys() >= _CONFIG_KEYS):
        raise UserError(f"{config_path} is truncated or damaged")
    return Run(name, cast(Summary, result), config, text)


def read_runs(folders: Sequence[Path]) -> list[Run]:
    """Each run is named after its folder, or after its whole path where two folders share a name."""
    if not folders:
        raise UserError("name the folder of at least one finished run")
    names = [folder.resolve().name for folder in folders]
    return [
        _read_run(folder, name if names.count(name) == 1 else str(folder))
        for folder, name in zip(folders, names, strict=True)
    ]
