"""The sets of branches that a config can name: `auto`, and a lighter one."""

from riemcl.config.reading import with_settings
from riemcl.data.samples import Samples
from riemcl.experiment.plan.auto import auto_branches
from riemcl.plugins.kinds import Spec

_LIGHT = ("waveform_12", "pyramid")


def light_branches(samples: Samples) -> dict[str, Spec]:
    """Of `auto`'s branches for signals, two cheap ones and one draw of each width of random filters."""
    branches = auto_branches(samples)
    if samples.layout in ("spd", "frames"):
        return branches
    shapes = {
        name: one for name, one in branches.items() if one["descriptor"]["name"] == "random_filters"
    }
    drawn_once = {
        name: with_settings(one, [("descriptor.draws", 1)]) for name, one in shapes.items()
    }
    return {name: branches[name] for name in _LIGHT if name in branches} | drawn_once


PRESETS = {"auto": auto_branches, "light": light_branches}
