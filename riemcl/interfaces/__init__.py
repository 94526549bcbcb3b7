"""One file for each kind of plugin. Importing any of them declares all."""

from riemcl.interfaces import (
    augmentation,
    baseline,
    dataset,
    descriptor,
    encoder,
    head,
    loss,
    metric,
    protocol,
    recipe,
    solver,
)

__all__ = [
    "augmentation",
    "baseline",
    "dataset",
    "descriptor",
    "encoder",
    "head",
    "loss",
    "metric",
    "protocol",
    "recipe",
    "solver",
]
