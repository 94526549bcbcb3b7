"""`pretrain.from`: the pretrained networks of a saved model, and whether they suit some samples."""

from dataclasses import replace

import numpy as np

from riemcl.data.samples import Samples
from riemcl.errors import UserError, blaming, listing
from riemcl.inference.model import Model, load
from riemcl.model.parts import main_branch

_SAME_RATE = 0.02
_SAME_UNIT = 100  # rest and movement differ by less


def saved_networks(folder: str) -> Model:
    """The model in this folder, with its pretrained branches alone."""
    with blaming("pretrain.from"):
        model = load(folder, "cpu")
    branches = {
        name: branch
        for name, branch in model.branches.items()
        if list(branch.encoder.parameters()) and model.config.pretrain_of(name)
    }
    if not branches:
        raise UserError(
            f"pretrain.from: {folder} holds no pretrained network. `auto` trains one only on "
            "enough unlabelled windows of continuous recordings"
        )
    return replace(model, branches=branches, head=None)


def _mismatch(saved: Model, samples: Samples) -> str:
    known, given = saved.channels, list(samples.channels or ())
    if known and given and known != given:
        mend = f". Set data.channels=[{','.join(known)}]" * (set(known) <= set(given))
        return f"the channels {listing(known, 12)}, but these data have {listing(given, 12)}{mend}"
    if saved.shape != samples.shape:
        return f"{saved.shape[0]} channels, but the data is {samples.describe_axes()}"
    rate = main_branch(saved).sizes.sfreq
    if rate and samples.sfreq and abs(samples.sfreq / rate - 1) > _SAME_RATE:
        return (
            f"{rate:g} Hz, but these data have {samples.sfreq:g} Hz. Resample them to {rate:g} Hz"
        )
    if saved.conditioning and samples.spreads is not None:
        spreads = saved.conditioning.spread.numpy()
        ratios = np.nanmedian(samples.spreads, 0)[spreads > 0] / spreads[spreads > 0]
        if len(ratios) and not 1 / _SAME_UNIT < (ratio := np.median(ratios)) < _SAME_UNIT:
            return f"another unit: these values are {ratio:.2g} times as large. Convert them"
    return ""


def check_suits(saved: Model, samples: Samples) -> None:
    if mismatch := _mismatch(saved, samples):
        raise UserError(f"pretrain.from: that network was trained on {mismatch}")
