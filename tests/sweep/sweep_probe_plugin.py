"""A third-party head that can be slow, hang, raise, or kill its process."""

import os
import time
from itertools import count
from pathlib import Path
from typing import Literal

import riemcl
from riemcl_builtin.heads.logeig import LogEig

_fits_here = count()


def _meet_on_the_third_fit(marker):
    """The doomed node hangs in mid-fit and the other waits for that, so the loss always hits a running trial."""
    if next(_fits_here) != 2:
        return
    if "PROBE_DOOMED" in os.environ:
        marker.touch()
        time.sleep(3600)
    while not marker.exists():
        time.sleep(0.05)


class Probe(LogEig):
    def __init__(
        self,
        *,
        size: int,
        classes: int,
        gain: float = 1.0,
        fault: Literal["none", "raise", "exit"] = "none",
    ) -> None:
        super().__init__(size=size, classes=classes)
        self.gain, self.fault = gain, fault

    def vectors(self, encoding):
        return (self.gain * encoding.features).sin()

    def assign(self, weight, bias, center):
        time.sleep(float(os.environ.get("PROBE_PAUSE", 0)))
        if "PROBE_MARKER" in os.environ:
            _meet_on_the_third_fit(Path(os.environ["PROBE_MARKER"]))
        if "PROBE_HUB" in os.environ:
            from huggingface_hub import constants

            Path(os.environ["PROBE_HUB"]).write_text(constants.HF_HUB_CACHE)
        if self.fault == "raise":
            raise RuntimeError("the probe broke")
        if self.fault == "exit":
            os._exit(1)
        super().assign(weight, bias, center)


@riemcl.hookimpl
def riemcl_register(registry):
    registry.add("head", "probe", Probe)
