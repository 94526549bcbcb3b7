"""Reads new files as a model's training data was read."""

from collections.abc import Sequence
from pathlib import Path

from riemcl.config.reading import parse_overrides, with_settings
from riemcl.config.schema import Spec
from riemcl.data.reading import read_samples
from riemcl.data.samples import Samples
from riemcl.errors import UserError, warn
from riemcl.interfaces.dataset import Layout
from riemcl.plugins.registry import registry

# What reads INPUT where the training data came from no path.
_READER_OF = {
    "spd": "matrices",
    "frames": "image_sets",
    "channels_time": "mne",
    "time_channels": "matrices",
}


def _data_for(
    trained: Spec, layout: Layout, shape: tuple[int, ...], source: Path
) -> dict[str, object]:
    """The training data's options, less those that name its own files."""
    shared = {"invalid": trained.get("invalid", "error"), "path": str(source), "source": None}
    if source.suffix.lower() == ".npz" or (source / "X.npy").exists():
        return {"name": "arrays", "layout": layout} | shared
    signature = registry().find("dataset", trained["name"]).signature
    if "path" in signature.names and trained["name"] != "arrays":
        return {key: value for key, value in trained.items() if key not in signature.paths} | shared
    name = "matrices" if source.suffix.lower() in (".npy", ".mat", ".csv") else _READER_OF[layout]
    usable = registry().find("dataset", name).signature.names
    known = trained | {"layout": layout, "size": shape[:2], "color": len(shape) == 3}
    return {key: value for key, value in known.items() if key in usable} | {"name": name} | shared


def read_like(
    trained: Spec,
    layout: Layout,
    shape: tuple[int, ...],
    source: Path,
    overrides: Sequence[str],
    task: str = "classification",
) -> Samples:
    settings = with_settings(
        {"data": _data_for(trained, layout, shape, source)}, parse_overrides(overrides)
    )
    if others := settings.keys() - {"data"}:
        raise UserError(f"only data.* can be set here, not {others.pop()}")
    if trained.get("boxes") and not settings["data"].get("boxes"):
        warn(
            "the model was trained on crops, but this input is not cropped: add data.boxes=FILE.csv"
        )
    return read_samples({"path": str(source)} | settings["data"], task)
