"""Brings models of format 1, which had one branch, to the present form."""

from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

from riemcl.data.task import Task
from riemcl.job import ONLY_BRANCH
from riemcl.model.branch import Branch
from riemcl.model.parts import ModelParts

_PREFIXES = {
    "network.encoder.": "branch.0.encoder.",
    "network.head.": "branch.0.head.",
    "whiteners": "branch.0.whiteners",
}


def upgraded_description(saved: dict[str, Any]) -> dict[str, Any]:
    branch = {key: saved[key] for key in ("encoder", "sizes", "preprocessing")}
    branch |= {"descriptor": saved["config"]["descriptor"], "state": {"entries": []}, "weight": 1.0}
    if saved["config"]["data"].get("name") == "mne":  # it was trained without a file's projectors
        saved["config"]["data"].setdefault("projectors", False)
    return saved | {"branches": {ONLY_BRANCH: branch}}


def upgraded_tensors(tensors: dict[str, Tensor]) -> dict[str, Tensor]:
    return {
        new + key.removeprefix(old): value
        for key, value in tensors.items()
        for old, new in _PREFIXES.items()
        if key.startswith(old)
    }


def upgraded_pickle(state: dict[str, Any]) -> ModelParts:
    config = state["config"]
    preprocessing = replace(state["preprocessing"], device=state["device"])
    branch = Branch(
        config.descriptor,
        state["encoder_spec"],
        state["sizes"],
        preprocessing,
        state["encoder"],
        getattr(torch, config.dtype),
    )
    return ModelParts(
        config,
        state["layout"],
        state["shape"],
        {ONLY_BRANCH: branch},
        state["head"],
        Task(state["classes"]),
        state["default_domain"],
    )
