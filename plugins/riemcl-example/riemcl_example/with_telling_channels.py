from typing import Any

import riemcl


class WithTellingChannels(riemcl.Recipe):
    """The branches of the recipe `base`, and for signals one more, on the most telling channels."""

    def __init__(self, *, base: str = "auto") -> None:
        self.base = riemcl.create("recipe", base)

    def config(self, data: riemcl.Survey) -> dict[str, Any]:
        config = self.base.config(data)
        if data.layout in ("channels_time", "time_channels") and data.task == "classification":
            descriptor = {"name": "telling_channels", "keep": min(data.shape[0], 3)}
            config["branches"]["telling"] = {"descriptor": descriptor}
        return config
