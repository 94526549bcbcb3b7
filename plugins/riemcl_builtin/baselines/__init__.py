"""The built-in baselines, by the name that a config gives them."""

PLUGINS: dict[str, type] = {}
