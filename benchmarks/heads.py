"""Heads alone, forward and backward: 30×30 matrices, 117 classes, batch 30."""

from collections.abc import Callable
from functools import partial

import torch
from harness import Row, repeated
from spd_learn.functional import matrix_inv_sqrt, matrix_log, matrix_power
from torch import Tensor
from torch.nn.functional import cross_entropy

import riemcl

SIZE, CLASSES, BATCH = 30, 117, 30


def _inputs() -> Tensor:
    x = torch.randn(
        BATCH, SIZE, 2 * SIZE, dtype=torch.float64, generator=torch.Generator().manual_seed(0)
    )
    return (x @ x.mT / (2 * SIZE)).requires_grad_()


def _head(metric: dict[str, object] | None) -> riemcl.Head:
    options = {"metric": metric} if metric else {}
    head = riemcl.create(
        "head", "spd_mlr" if metric else "logeig", size=SIZE, classes=CLASSES, **options
    )
    generator = torch.Generator().manual_seed(1)
    for parameter in head.parameters():
        noise = torch.randn(parameter.shape, dtype=torch.float64, generator=generator) / SIZE
        if metric:
            noise = noise.tril() if metric["name"] == "lcm" else noise + noise.mT
        parameter.data += noise
    return head


def _step(logits: Callable[[], Tensor], leaves: list[Tensor]) -> Callable[[], object]:
    return lambda: torch.autograd.grad(cross_entropy(logits(), torch.arange(BATCH)), leaves)


def _our_step(metric: dict[str, object] | None) -> Callable[[], object]:
    head, S = _head(metric), _inputs()
    return _step(lambda: head(riemcl.Encoding(S)), [S, *head.parameters()])


def _log_cholesky(X: Tensor, theta: float) -> Tensor:
    L = torch.linalg.cholesky(X if theta == 1 else matrix_power.apply(X, theta))
    return (L.tril(-1) + torch.diag_embed(L.diagonal(dim1=-2, dim2=-1).log())) / theta


def _as_written(metric: dict[str, object], S: Tensor, P: Tensor, A: Tensor) -> Tensor:
    """The paper's formula, with spd_learn's matrix functions."""
    if metric["name"] == "aim":
        whitener = matrix_inv_sqrt.apply(P)
        difference = matrix_log.apply(whitener @ S[:, None] @ whitener)
    elif metric["name"] == "lem":
        difference = matrix_log.apply(S)[:, None] - matrix_log.apply(P)
    else:
        theta = float(str(metric["theta"]))
        difference = _log_cholesky(S, theta)[:, None] - _log_cholesky(P, theta)
        A = A.tril(-1) + torch.diag_embed(A.diagonal(dim1=-2, dim2=-1)) / 2
    return (difference * A).sum((-2, -1))


def _leaves(metric: dict[str, object]) -> list[Tensor]:
    return [_inputs(), *(part.clone().requires_grad_() for part in _head(metric).hyperplanes())]  # type: ignore[operator]


def _written_step(metric: dict[str, object]) -> Callable[[], object]:
    leaves = _leaves(metric)
    return _step(lambda: _as_written(metric, *leaves), leaves)


def _outputs(metric: dict[str, object]) -> tuple[Tensor, Tensor]:
    return _head(metric)(riemcl.Encoding(_inputs())), _as_written(metric, *_leaves(metric))


def _row(name: str, metric: dict[str, object], *, against_logeig: bool = False) -> Row:
    steps = 1 if metric["name"] == "aim" else 40
    title = f"{name} head against " + (
        "the LogEig head" if against_logeig else "the formula as written"
    )
    peer = partial(_our_step, None) if against_logeig else partial(_written_step, metric)
    ours = lambda: repeated(_our_step(metric), steps)  # noqa: E731
    return Row(
        title,
        ours,
        peer,
        partial(_outputs, metric),
        9,
        steps if against_logeig else max(steps // 8, 1),
    )


_PULLBACKS: dict[str, tuple[str, dict[str, object]]] = {
    "lem": ("(1,0)-LEM", {"name": "lem"}),
    "lcm": ("(1)-LCM", {"name": "lcm", "theta": 1.0}),
    "lcm_half": ("(0.5)-LCM", {"name": "lcm", "theta": 0.5}),
}
ROWS = {
    **{key: _row(*case) for key, case in _PULLBACKS.items()},
    "aim": _row("Gyro-AIM", {"name": "aim"}),
    **{f"{key}_logeig": _row(*case, against_logeig=True) for key, case in _PULLBACKS.items()},
}
