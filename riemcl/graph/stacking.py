"""Does the same small steps of several branches at once, along a new first axis."""

from collections.abc import Hashable, Sequence
from itertools import groupby

import numpy as np

from riemcl.graph.nodes import Graph, Node
from riemcl.graph.operations import NUMPY_ELEMENTWISE, NUMPY_REDUCTIONS

# Past this size a step's work outweighs its call, and stacked values would only crowd the cache.
_LARGEST = 8192
_STACKABLE = (*NUMPY_ELEMENTWISE, *NUMPY_REDUCTIONS, "Cast", "MatMul", "Take", "Transpose")


def _form(node: Node) -> Hashable:
    """Equal for nodes that can be stacked."""
    is_small = all(one.size <= _LARGEST for one in (node, *node.inputs) if not one.is_constant)
    is_vector_product = node.op == "MatMul" and min(len(one.shape) for one in node.inputs) < 2
    if node.op not in _STACKABLE or not is_small or is_vector_product:
        return None
    inputs = tuple((one.shape, one.dtype, one.is_constant) for one in node.inputs)
    return node.op, node.dtype, inputs, None if node.op == "Take" else node.detail


def ancestry(node: Node) -> list[str]:
    """A key that sorts nodes next to those whose steps they share for longest."""
    forms = []
    while form := _form(node):
        forms.append(repr(form))
        node = next(one for one in node.inputs if not one.is_constant)
    return forms


class Stacker:
    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._known: dict[tuple[Node, ...], Node] = {}

    def stacked(self, nodes: Sequence[Node]) -> Node:
        """(len(nodes), *shape) of nodes of one shape."""
        key = tuple(nodes)
        if key not in self._known:
            self._known[key] = self._anew(key)
        return self._known[key]

    def _joined(self, parts: Sequence[Node], shape: Sequence[int]) -> Node:
        return self._graph.take(parts, np.arange(sum(one.size for one in parts)).reshape(shape))

    def _anew(self, nodes: tuple[Node, ...]) -> Node:
        first, graph = nodes[0], self._graph
        shape = (len(nodes), *first.shape)
        if first.is_constant:
            return graph.constant([node.detail for node in nodes])
        runs = [tuple(run) for _, run in groupby(nodes, lambda node: _form(node) or node)]
        if len(runs) > 1:
            return self._joined([self.stacked(run) for run in runs], shape)
        if len(set(nodes)) == 1:
            return graph.take([first], np.broadcast_to(first.positions(), shape))
        columns = list(zip(*(node.inputs for node in nodes), strict=True))
        if first.op == "Take":
            return self._taken(nodes, columns)
        rank = max(len(one.shape) for one in first.inputs)
        inputs = [self._operand(column, rank) for column in columns]
        detail = first.detail and tuple(axis + 1 for axis in first.detail)
        return graph.node(
            first.op,
            inputs,
            shape,
            first.dtype,
            (0, *detail) if first.op == "Transpose" else detail,
        )

    def _operand(self, nodes: tuple[Node, ...], rank: int) -> Node:
        """What all branches share is broadcast."""
        first = nodes[0]
        is_shared = len(set(nodes)) == 1
        if not first.is_constant:
            return self._joined([first], (1, *first.shape)) if is_shared else self.stacked(nodes)
        padding = (1,) * (rank - len(first.shape))
        return (
            first
            if is_shared
            else self._graph.reshape(self.stacked(nodes), (len(nodes), *padding, *first.shape))
        )

    def _taken(self, nodes: tuple[Node, ...], columns: list[tuple[Node, ...]]) -> Node:
        sources = [
            column[0] if len(set(column)) == 1 else self.stacked(column) for column in columns
        ]
        sizes = np.array([column[0].size for column in columns])
        whole = np.array([source.size for source in sources])
        moves, steps = (whole - sizes).cumsum() - (whole - sizes), sizes * (whole > sizes)
        rows = []
        for row, node in enumerate(nodes):
            owners = sizes.cumsum().searchsorted(node.detail, "right")
            rows.append(node.detail + moves[owners] + row * steps[owners])
        return self._graph.take(sources, np.stack(rows))
