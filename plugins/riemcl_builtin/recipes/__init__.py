"""The built-in recipes, by the name that a config gives them."""

from riemcl_builtin.recipes.auto import Auto
from riemcl_builtin.recipes.light import Light

PLUGINS: dict[str, type] = {"auto": Auto, "light": Light}
