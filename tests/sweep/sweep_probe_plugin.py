"""A third-party head that can be slow, raise, or kill its process."""

import os
import time
from typing import Literal

import riemcl
from riemcl_builtin.heads.logeig import LogEig


class Probe(LogEig):
    def __init__(
        self, *, size: int, classes: int, gain: float = 1.0, fault: Literal["none", "raise", "exit"] = "none"
    ) -> None:
        super().__init__(size=size, classes=classes)
        self.gain, self.fault = gain, fault

    def vectors(self, encoding):
        return (self.gain * encoding.features).sin()

    def assign(self, weight, bias, center):
        time.sleep(float(os.environ.get("PROBE_PAUSE", 0)))
        if self.fault == "raise":
            raise RuntimeError("the probe broke")
        if self.fault == "exit":
            os._exit(1)
        super().assign(weight, bias, center)


@riemcl.hookimpl
def riemcl_register(registry):
    registry.add("head", "probe", Probe)
