"""Runs torch code once, on one sample, and writes down what it does to the input.

Whatever does not depend on the input is simply computed, so it comes out as a constant.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode, _disable_current_modes
from torch.utils._pytree import tree_map_only

from riemcl.graph.memory import Memory, as_reals, memory_order, numpy_type
from riemcl.graph.nodes import Graph, Node, Untraceable
from riemcl.graph.operations import BLANKS, COMPARISONS, ELEMENTWISE, MOVES, REDUCTIONS
from riemcl.graph.rewrites import COMPLEX_REWRITES, REWRITES
from riemcl.spd.parallel import one_thread
from riemcl.spd.tracing import recorder

_aten = torch.ops.aten
_READS_VALUES = (
    "its Python code reads the input's values, as an `if` on a tensor or `.numpy()` does"
)
_LEAVING_TORCH = ("numpy", "tolist", "__array__", "__dlpack__")


def _tensors(tree: Any) -> list[Tensor]:
    if isinstance(tree, list | tuple):
        return [tensor for part in tree for tensor in _tensors(part)]
    return [tree] if isinstance(tree, Tensor) else []


@cache
def _is_composite(operation: Any) -> bool:
    return operation.has_kernel_for_dispatch_key(torch._C.DispatchKey.CompositeImplicitAutograd)


def _in_order(tensor: Tensor, axes: list[int]) -> Tensor:
    """A view with these axes. The others have a length of 1."""
    shape, strides = [tensor.shape[axis] for axis in axes], [tensor.stride(axis) for axis in axes]
    return tensor.as_strided(shape, strides)


@dataclass(frozen=True, eq=False)
class Foreign:
    """One output of an operation that the graph has no rule for, as a function of the tensors that vary."""

    operation: Any
    arguments: tuple[Any, Any]  # with a `_Slot` for each of those tensors
    output: int

    def __call__(self, *tensors: Tensor) -> Tensor:
        def filled(slot: _Slot) -> Tensor:
            tensor = tensors[slot.number]
            return torch.view_as_complex(tensor.contiguous()) if slot.is_complex else tensor

        args, options = tree_map_only(_Slot, filled, self.arguments)
        return as_reals(_tensors(self.operation(*args, **options))[self.output])

    def in_single_precision(self) -> Foreign:
        def narrowed(tensor: Tensor) -> Tensor:
            return tensor.float() if tensor.dtype == torch.float64 else tensor

        return replace(self, arguments=tree_map_only(Tensor, narrowed, self.arguments))


@dataclass(frozen=True)
class _Slot:
    number: int
    is_complex: bool


class Tracer(TorchDispatchMode):
    def __init__(self, graph: Graph) -> None:
        super().__init__()
        self.graph, self.memory = graph, Memory(graph)

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # which would import it, for two seconds

    def __torch_dispatch__(
        self, operation: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        with torch._C.DisableTorchFunction():
            return self._traced(operation, args, kwargs or {})

    def _traced(self, operation: Any, args: Any, options: dict[str, Any]) -> Any:
        name = operation.overloadpacket.__name__
        if _is_composite(operation):  # autograd takes these apart, but not inside a rewrite
            with self:
                return operation.decompose(*args, **options)
        if torch.Tag.nondeterministic_seeded in operation.tags and "attention" not in name:
            raise Untraceable("it draws random numbers")
        is_view = operation.is_view or torch.Tag.inplace_view in operation.tags
        if is_view or name in (*BLANKS, "_unsafe_view", "unsafe_split", "_linalg_check_errors"):
            return operation(*args, **options)
        if not any(map(self.memory.varies, _tensors([args, list(options.values())]))):
            return operation(*args, **options)
        if name.endswith("_") or "out" in options:
            return self._in_place(name, args, options)
        if torch.Tag.data_dependent_output in operation.tags:
            raise Untraceable(_READS_VALUES)
        result = operation(*args, **options)
        if self._is_move(name, args):
            moved = [self._tags(one) if at in MOVES[name] else one for at, one in enumerate(args)]
            self.memory.retag(result, operation(*moved, **options))
        elif torch.Tag.dynamic_output_shape in operation.tags and _has_no_fixed_size(name, args):
            raise Untraceable(f"the size of its `{name}` depends on the input's values")
        elif not (
            self._rewritten(name, args, options, result) or self._own(name, args, options, result)
        ):
            self._foreign(operation, args, options, result)
        return result

    def _in_place(self, name: str, args: Any, options: dict[str, Any]) -> Tensor:
        target = options.get("out", args[0])
        options = {key: value for key, value in options.items() if key != "out"}
        with self:
            if name == "add_" and _is_diagonal(target) and _is_one_for_each(args[1]):
                whole = target._base
                identity = torch.eye(whole.shape[-1], dtype=whole.dtype) * options.get("alpha", 1)
                whole.add_(args[1][..., None] * identity)
                return target
            if name == "copy_":
                value = args[1].expand(target.shape)
            else:
                value = getattr(_aten, name.removesuffix("_"))(*args, **options)
            value = value.to(target.dtype)
        tags = self.memory.tags(value).clone()
        self.memory.retag(target.resize_(value.shape) if not target.numel() else target, tags)
        return target.copy_(value)

    def _is_move(self, name: str, args: Any) -> bool:
        if name not in MOVES or (name == "index_put" and any(args[3:])):
            return False
        moved = _tensors([one for at, one in enumerate(args) if at in MOVES[name]])
        others = _tensors([one for at, one in enumerate(args) if at not in MOVES[name]])
        return len({one.dtype for one in moved}) == 1 and not any(map(self.memory.varies, others))

    def _tags(self, value: Any) -> Any:
        if isinstance(value, list | tuple):
            return [self._tags(one) for one in value]
        return self.memory.tags(value) if isinstance(value, Tensor) else 0

    def _rewritten(self, name: str, args: Any, options: dict[str, Any], result: Any) -> bool:
        is_complex = any(one.is_complex() for one in _tensors([args, result]))
        rewrite = (COMPLEX_REWRITES if is_complex else REWRITES).get(name)
        if rewrite is None:
            return False
        with self:
            values = rewrite(*args, **options)
            if values is None:
                return False
            pairs = [
                (real, value.to(real.dtype))
                for real, value in zip(_tensors(result), _tensors(values), strict=True)
            ]
        for real, value in pairs:
            self.memory.retag(real, self.memory.tags(value))
        return True

    def _own(self, name: str, args: Any, options: dict[str, Any], result: Any) -> bool:
        """Adds the node of an operation that the graph takes as it is."""
        if any(one.is_complex() for one in _tensors([args, result])) or options.get(
            "rounding_mode"
        ):
            return False
        if name == "_to_copy" and result.dtype == args[0].dtype:
            self.memory.retag(result, self.memory.tags(args[0]))
        elif name == "_to_copy" or name in ELEMENTWISE:
            self._elementwise(name, args, result)
        elif name in REDUCTIONS:
            self._reduction(REDUCTIONS[name], args, result)
        elif name in ("mm", "bmm"):
            self._product(args, result)
        elif name in ("cumsum", "_softmax"):
            op = "CumSum" if name == "cumsum" else "Softmax"
            self._along_last(op, args[0].movedim(args[1], -1), result.movedim(args[1], -1))
        elif name == "linalg_cholesky_ex" and not options.get("upper"):
            self._foreign(_aten.linalg_cholesky_ex.default, args, options, result)
            self.memory.assign(result[0], self._of_matrices("Cholesky", args[0]))
        elif name == "_linalg_eigh":
            self._foreign(_aten._linalg_eigh.default, args, options, result)
            X = self._matrices(args[0])
            for end, column in enumerate((0, -1)):  # which are all that ONNX can find
                self.memory.assign(
                    result[0][..., column],
                    self.graph.node("Extremes", [X], X.shape[:1], detail=end),
                )
        else:
            return False
        return True

    def _elementwise(self, name: str, args: Any, result: Tensor) -> None:
        axes = memory_order(result)
        dtype = numpy_type(torch.result_type(*args) if name in COMPARISONS else result.dtype)
        inputs = [
            self.memory.node_of(_in_order(one.expand(result.shape), axes), range(len(axes)))
            if isinstance(one, Tensor)
            else self.graph.constant(one, dtype)
            for one in args
        ]
        inputs = [
            one if name == "where" and not at else self.graph.cast(one, dtype)
            for at, one in enumerate(inputs)
        ]
        if name != "_to_copy":
            inputs = [
                self.graph.elementwise(ELEMENTWISE[name], *inputs, dtype=numpy_type(result.dtype))
            ]
        self._assign_broadcast(_in_order(result, axes), inputs[0])

    def _assign_broadcast(self, tensor: Tensor, node: Node) -> None:
        """For a node that has a length of 1 where all its inputs were broadcast."""
        if node.shape == tensor.shape:
            self.memory.assign(tensor, node)
            return
        small = tensor.new_empty(node.shape)
        self.memory.assign(small, node)
        self.memory.retag(tensor, self.memory.tags(small))

    def _reduction(self, op: str, args: Any, result: Tensor) -> None:
        x, dim = args[0], (args[1] if len(args) > 1 else None) or range(args[0].ndim)
        reduced, axes = {axis % x.ndim for axis in dim}, memory_order(x)
        node = self.graph.cast(self.memory.node_of(_in_order(x, axes)), numpy_type(result.dtype))
        if over := tuple(at for at, axis in enumerate(axes) if axis in reduced):
            shape = [1 if at in over else length for at, length in enumerate(node.shape)]
            node = self.graph.node(op, [node], shape, detail=over)
        kept = result.view(
            [1 if axis in reduced else length for axis, length in enumerate(x.shape)]
        )
        self.memory.assign(_in_order(kept, axes), node)

    def _product(self, args: Any, result: Tensor) -> None:
        left, right = (one[0] if one.ndim == 3 and len(one) == 1 else one for one in args)
        nodes = map(self._factor, (left, right))
        self._assign_broadcast(result.view(result.shape[-left.ndim :]), self.graph.matmul(*nodes))

    def _factor(self, X: Tensor) -> Node:
        """Read as it lies in memory, since a product takes a transposed factor at no cost."""
        batch = range(X.ndim - 2)
        if X.stride(-2) >= X.stride(-1) or 1 in X.shape[-2:] or not self.memory.varies(X):
            return self.memory.node_of(X, batch)
        node, order = self.memory.node_of(X.mT, batch), (*batch, X.ndim - 1, X.ndim - 2)
        return self.graph.node("Transpose", [node], [node.shape[at] for at in order], detail=order)

    def _along_last(self, op: str, x: Tensor, result: Tensor, detail: Any = None) -> None:
        axes = [*(axis for axis in memory_order(x) if axis != x.ndim - 1), x.ndim - 1]
        result = _in_order(result, axes)
        node = self.graph.cast(self.memory.node_of(_in_order(x, axes)), numpy_type(result.dtype))
        self.memory.assign(result, self.graph.node(op, [node], result.shape, detail=detail))

    def _matrices(self, X: Tensor) -> Node:
        """(K, n, n)."""
        with self:
            X = X.reshape(-1, *X.shape[-2:])
        return self.memory.node_of(X)

    def _of_matrices(self, op: str, X: Tensor, *others: Node, detail: Any = None) -> Node:
        matrices = self._matrices(X)
        return self.graph.node(op, [matrices, *others], matrices.shape, matrices.dtype, detail)

    def _foreign(self, operation: Any, args: Any, options: dict[str, Any], result: Any) -> None:
        inputs: list[Node] = []

        def slot(tensor: Tensor) -> Any:
            if not self.memory.varies(tensor):
                return tensor.detach().clone()
            inputs.append(self.memory.node_of(as_reals(tensor)))
            return _Slot(len(inputs) - 1, tensor.is_complex())

        arguments = tree_map_only(Tensor, slot, (args, options))
        for number, output in enumerate(map(as_reals, _tensors(result))):
            if output.numel():
                detail = Foreign(operation, arguments, number)
                node = self.graph.node(
                    "Foreign", inputs, output.shape, numpy_type(output.dtype), detail
                )
                self.memory.assign(output, node)

    def whole_step(self, function: Callable[..., Tensor], *args: Any) -> Tensor:
        """Adds the node of a function that is marked `whole_step`."""
        with _recording(None), _disable_current_modes(), torch._C.DisableTorchFunction():
            result = function(*args).clone(memory_format=torch.contiguous_format)
            if not any(map(self.memory.varies, _tensors(args))):
                return result
            if function.__name__ == "_linear_in_time":
                self._along_last("Filter", args[1], result, args[0])
            elif function.__name__ == "rarely":
                axes = memory_order(args[2])
                result = torch.empty_like(args[2]).copy_(result)
                nodes = [self.memory.node_of(_in_order(one, axes)) for one in args[1:]]
                node = self.graph.node(
                    "Rarely", [self.memory.node_of(args[0]), *nodes], nodes[0].shape
                )
                self.memory.assign(
                    _in_order(result, axes), nodes[0] if nodes[0] is nodes[1] else node
                )
            elif function.__name__ == "log_by_squaring":
                X, floor = args
                sizes = (X.shape[-1],) * (X.numel() // X.shape[-1] ** 2)
                self.memory.assign(
                    result, self._of_matrices("SquaringLog", X, detail=(floor, sizes))
                )
            else:
                X, floor, f = args
                with self:
                    floor = None if floor is None else floor.expand(X.shape[:-2]).reshape(-1, 1, 1)
                known = floor is not None and (self.memory.varies(floor) or floor.isfinite().all())
                floors = [self.memory.node_of(floor)] if known else []
                self.memory.assign(result, self._of_matrices("Spectral", X, *floors, detail=f))
            return result


def _has_no_fixed_size(name: str, args: Any) -> bool:
    return name != "index" or any(one.dtype == torch.bool for one in _tensors(args[1]))


def _is_diagonal(view: Tensor) -> bool:
    """Whether it is `.diagonal(dim1=-2, dim2=-1)` of a whole tensor."""
    whole = view._base
    if whole is None or whole.ndim < 2 or whole.shape[-1] != whole.shape[-2]:
        return False
    diagonal = whole.diagonal(dim1=-2, dim2=-1)
    return (diagonal.shape, diagonal.stride(), diagonal.data_ptr()) == (
        view.shape,
        view.stride(),
        view.data_ptr(),
    )


def _is_one_for_each(amount: Any) -> bool:
    return isinstance(amount, Tensor) and amount.shape[-1:] == (1,)


class _Guard(TorchFunctionMode):
    """Numbers that leave torch would come back as constants, without a trace."""

    def __init__(self, memory: Memory) -> None:
        super().__init__()
        self.memory = memory

    def __torch_function__(
        self, function: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        if getattr(function, "__name__", "") in _LEAVING_TORCH:
            with _disable_current_modes():
                if self.memory.varies(args[0]):
                    raise Untraceable(_READS_VALUES)
        return function(*args, **(kwargs or {}))


@contextmanager
def _recording(record: Callable[..., Tensor] | None) -> Iterator[None]:
    token = recorder.set(record)
    try:
        yield
    finally:
        recorder.reset(token)


def traced(graph: Graph, function: Callable[[Tensor], Tensor], example: np.ndarray) -> Node:
    """The output of `function`, which takes (1, *example.shape) and gives (1, ...), without that axis."""
    tracer = Tracer(graph)
    with torch.inference_mode(False), torch.no_grad(), one_thread():
        x = torch.tensor(example[None])
        tracer.memory.assign(x, graph.node("Input", (), example.shape, example.dtype))
        try:
            with _recording(tracer.whole_step), _Guard(tracer.memory), tracer:
                result = function(x)
        except Untraceable as error:
            error.origin = graph.origin
            raise
        except (RuntimeError, TypeError, ValueError) as error:  # as from a type that NumPy lacks
            raise Untraceable(str(error), graph.origin) from error
        return tracer.memory.node_of(result[0])
