"""geoopt's optimisers, with a rate of their own for manifold parameters."""

import warnings
from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor, nn

from riemcl.config.schema import Optimizer


def make_optimizer(
    parameters: Iterable[nn.Parameter], settings: Optimizer, owners: Iterable[nn.Module] = ()
) -> torch.optim.Optimizer:
    """A module among `owners` may scale Adam's steps on its own parameters, by name, in `step_factors`."""
    factors = {
        id(owner.get_parameter(name)): factor
        for owner in (owners if settings.name == "adam" else ())
        for name, factor in getattr(owner, "step_factors", {}).items()
    }
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", message=".*torch.jit.script.*")
        import geoopt

    angle = 10 * settings.lr if settings.manifold_lr == "auto" else settings.manifold_lr
    groups: list[dict[str, Any]] = []
    for parameter in parameters:
        if not isinstance(parameter, geoopt.ManifoldParameter):
            rate = settings.lr * factors.get(id(parameter), 1)
            groups.append(
                {"params": [parameter], "lr": rate, "weight_decay": settings.weight_decay}
            )
        else:
            # geoopt's Adam keeps one second moment per matrix, so its rate is the whole step's length.
            columns = parameter.shape[-1] if settings.name == "adam" else 1
            groups.append({"params": [parameter], "lr": angle * columns**0.5})
    if settings.name == "sgd":
        return geoopt.optim.RiemannianSGD(groups, lr=settings.lr, momentum=0.9)
    return geoopt.optim.RiemannianAdam(groups, lr=settings.lr, amsgrad=settings.amsgrad)


def optimizer_state(optimizer: torch.optim.Optimizer) -> dict[str, Tensor]:
    states = optimizer.state_dict()["state"]
    return {
        f"{i}.{key}": torch.as_tensor(value)
        for i, state in states.items()
        for key, value in state.items()
    }


def restore_optimizer(optimizer: torch.optim.Optimizer, tensors: dict[str, Tensor]) -> None:
    """Written straight into the state, since `load_state_dict` would turn `step` into a float tensor."""
    parameters = [parameter for group in optimizer.param_groups for parameter in group["params"]]
    optimizer.state = defaultdict(dict)
    for name, value in tensors.items():
        position, key = name.split(".")
        parameter = parameters[int(position)]
        optimizer.state[parameter][key] = (
            int(value) if key == "step" else value.to(parameter.device)
        )
