"""From a traced graph to the one that runs."""

from riemcl.graph.batching import batched
from riemcl.graph.filters import with_filters_as_products
from riemcl.graph.folding import folded
from riemcl.graph.layout import laid_out
from riemcl.graph.nodes import Graph, Node


def simplified(graph: Graph, output: Node, longest_filter: int) -> Node:
    # The first fold drops what has no weight. The second reads the batched logarithms in place.
    output = folded(graph, batched(graph, folded(graph, output)))
    return laid_out(graph, with_filters_as_products(graph, output, longest_filter))
