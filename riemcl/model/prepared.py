"""A fitted model as one graph for windows of one shape, which single windows and the export share.

The graph is traced from the plugins' own code, so none of them has a second implementation.
"""

from __future__ import annotations

import logging
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from weakref import WeakKeyDictionary

import numpy as np
import torch
from torch import Tensor

from riemcl import spd
from riemcl.data.samples import Samples
from riemcl.graph.nodes import Graph, Node, Untraceable
from riemcl.graph.running import Program
from riemcl.graph.simplifying import simplified
from riemcl.graph.tracing import traced
from riemcl.model.branch import Branch
from riemcl.model.parts import ModelParts, answers_of, main_branch, shares_for

logger = logging.getLogger("riemcl")

# Past this many numbers in a call, arithmetic outweighs the overhead that the graph saves.
_MOST_NUMBERS = 2**15
# Reading a longer filter's matrix would keep the first answer waiting.
_LONGEST_FILTER = 1024
_MOST_PROGRAMS = 64


def _encoder_input(branch: Branch, x: Tensor, domains: Tensor) -> Tensor | spd.Batch:
    """What a `Feed` makes of recordings (B, T, ...) of one length."""
    preprocessing, encoder = branch.preprocessing, branch.encoder
    x = x * preprocessing.scale
    if preprocessing.descriptor.single_precision:
        x = x.to(branch.dtype)
    samples = preprocessing.prepare(spd.Sets.of(x), domains)
    if encoder.takes == "samples":
        return samples.vectors().values.to(branch.dtype)
    batch = spd.as_batch(preprocessing.descriptor.pool(samples)).to(branch.dtype)  # type: ignore[attr-defined]
    return batch if encoder.low_rank else batch.dense()


def _answers(model: ModelParts, x: Tensor, domain: str, graph: Graph) -> Tensor:
    outputs = []
    for name, share in shares_for(model, domain).items():
        branch, where = model.branches[name], f" of the branch {name}" * (len(model.branches) > 1)
        domains = branch.preprocessing.domain_numbers(np.array([domain]))
        graph.origin = f"the descriptor {branch.descriptor_spec['name']}{where}"
        encoder_input = _encoder_input(branch, x, domains)
        graph.origin = f"the encoder {branch.encoder_spec['name']}{where}"
        encoding = branch.encoder(encoder_input, domains)
        graph.origin = f"the head {type(share).__name__} on {graph.origin}"
        outputs.append(share(encoding))
    return model.task.answers(torch.stack(outputs).sum(0))


def graph_of(
    model: ModelParts,
    example: np.ndarray,
    domain: str,
    longest_filter: int,
    before: Callable[[Tensor], Tensor] = lambda x: x,
) -> Node:
    """The answer for a window like `example`, in the model's layout. It raises `Untraceable`.

    `before` acts on the windows first, with time as their first axis.
    """
    graph = Graph()
    graph.origin = "the model's treatment of raw input"

    def answers(x: Tensor) -> Tensor:
        return _answers(
            model, before(x.mT if model.layout == "channels_time" else x), domain, graph
        )

    return simplified(graph, traced(graph, answers, example.astype(float)), longest_filter)


@dataclass
class _Prepared:
    """The programs of one model, and what tells that its modules have changed since."""

    modules: list[torch.nn.Module]
    state: list[Hashable]
    programs: dict[Hashable, Program | None] = field(default_factory=dict)


_prepared: WeakKeyDictionary[ModelParts, _Prepared] = WeakKeyDictionary()


def _state(model: ModelParts, modules: list[torch.nn.Module]) -> list[Hashable]:
    state: list[Hashable] = [model.head, id(model.task), model.sessions, *model.branches.values()]
    for module in modules:
        state += (module.training, len(module._forward_hooks), *module._modules.values())
        for tensor in (*module._parameters.values(), *module._buffers.values()):
            if tensor is not None:
                state += (tensor.data_ptr(), tensor.is_inference() or tensor._version)
    return state


def _program_for(model: ModelParts, window: np.ndarray, domain: str) -> Program | None:
    known = _prepared.get(model)
    if known is None or known.state != _state(model, known.modules):
        roots = [*(branch.encoder for branch in model.branches.values()), model.head]
        modules = [module for root in roots if root is not None for module in root.modules()]
        known = _prepared[model] = _Prepared(modules, _state(model, modules))
    key = window.shape, domain
    if key not in known.programs and len(known.programs) < _MOST_PROGRAMS:
        known.programs[key] = None
        if not any(module._forward_hooks for module in known.modules):
            try:
                known.programs[key] = Program(graph_of(model, window, domain, _LONGEST_FILTER))
            except Untraceable as error:
                logger.debug("Single windows take the plain path, for %s: %s", error.origin, error)
    return known.programs.get(key)


def quick_answers(model: ModelParts, samples: Samples) -> np.ndarray:
    """`answers_of` for a few checked windows of one length, by a graph that is traced at the first call."""
    domain, length = samples.domains[0], samples.lengths[0]
    if (
        samples.layout == "frames"
        or len(samples) * length * samples.shape[0] > _MOST_NUMBERS
        or main_branch(model).preprocessing.device.type != "cpu"
        or (len(samples) > 1 and ((samples.domains != domain) | (samples.lengths != length)).any())
    ):
        return answers_of(model, samples)
    windows = np.array([samples.recordings[row] for row in samples.rows])
    if windows.dtype.kind != "c" and (program := _program_for(model, windows[0], str(domain))):
        try:
            answers = program(windows.astype(float))
            if np.isfinite(answers).all():
                return answers
        except np.linalg.LinAlgError:
            pass  # the plain path has remedies for matrices at the edge of precision
    return answers_of(model, samples)
