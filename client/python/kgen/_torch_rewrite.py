"""Replaces the products and convolutions in an ATen graph with kgen's operators."""

from collections import Counter
from typing import Any

import torch
from torch.fx import Graph, Node
from torch.fx.experimental.symbolic_shapes import statically_known_true

from kgen import _torch_ops as ops

aten = torch.ops.aten

_PRODUCTS = {aten.mm.default, aten.bmm.default, aten.mv.default, aten.dot.default}
_ADDING_PRODUCTS = {aten.addmm.default, aten.baddbmm.default, aten.addmv.default}
_RESHAPES = {aten.view.default, aten._unsafe_view.default}
_ACTIVATIONS = {aten.relu.default: "relu", aten.gelu.default: "gelu", aten.silu.default: "silu"}
_DTYPES = {torch.float32, torch.float16, torch.bfloat16}


def _value(node: Node) -> Any:
    return node.meta["val"]


def _has_kernels(node: Node) -> bool:
    """Whether every input is a plain tensor of one type that kgen has, or else a constant."""
    values = [_value(source) for source in node.all_input_nodes]
    return all(
        isinstance(value, torch.Tensor)
        and value.layout == torch.strided
        and value.dtype in _DTYPES
        and (value.dtype, value.device) == (values[0].dtype, values[0].device)
        and value.device.type in ("cpu", "cuda")
        for value in values
    )


def _is_channels_last(node: Node) -> bool:
    """Later views rely on the layout that PyTorch would have given the result."""
    value = _value(node)
    return statically_known_true(value.stride(1) == 1) and not value.is_contiguous()


def _replace(node: Node, target: Any, *arguments: Any) -> None:
    node.target, node.args, node.kwargs = target, arguments, {}


def _rewrite_product(node: Node, wait: bool) -> bool:
    c, a, b = node.args if node.target in _ADDING_PRODUCTS else (None, *node.args)
    alpha, beta = (float(node.kwargs.get(factor, 1)) for factor in ("alpha", "beta"))
    _replace(node, ops.matmul, a, b, c, alpha, beta, wait, "none")
    return True


def _window(weight: Node, arguments: Any) -> tuple[Any, ...] | None:
    """ATen's window with one entry per axis, or None where no forward convolution matches it."""
    *lists, transposed, extra, groups = arguments
    spatial = _value(weight).dim() - 2
    stride, padding, dilation, extra = (
        list(values) * (spatial // len(values)) for values in (*lists, extra)
    )
    if transposed and any(e - p >= s for e, p, s in zip(extra, padding, stride, strict=True)):
        return None
    return stride, padding, dilation, transposed, extra, groups


def _rewrite_conv(node: Node, wait: bool) -> bool:
    window = _window(node.args[1], node.args[3:])
    if window:
        _replace(node, ops.conv, *node.args[:3], *window, _is_channels_last(node), wait, "none")
    return window is not None


def _rewrite_conv_backward(node: Node, wait: bool) -> bool:
    tensors = node.args[:3]
    window = _window(tensors[2], node.args[4:10])
    if not window:
        return False
    for item in list(node.users):
        which = item.args[1]
        if not node.args[10][which]:
            item.replace_all_uses_with(None)
            node.graph.erase_node(item)
        elif which == 2:
            axes = [axis for axis in range(_value(tensors[0]).dim()) if axis != 1]
            _replace(item, aten.sum.dim_IntList, tensors[0], axes)
        else:
            target = (ops.input_gradient, ops.weight_gradient)[which]
            _replace(item, target, *tensors, *window, _is_channels_last(item), wait)
    node.graph.erase_node(node)
    return True


def _only_reader(node: Node) -> tuple[Node, Node] | None:
    """The one node that reads a result through reshapes alone, and what it reads."""
    while len(node.users) == 1:
        reader = next(iter(node.users))
        if reader.target not in _RESHAPES:
            return reader, node
        node = reader
    return None


def _fuse_activation(node: Node) -> bool:
    found = _only_reader(node)
    if not found or found[0].target not in _ACTIVATIONS:
        return False
    reader, result = found
    is_tanh = reader.kwargs.get("approximate") == "tanh"
    node.update_arg(len(node.args) - 1, "gelu_tanh" if is_tanh else _ACTIVATIONS[reader.target])
    reader.replace_all_uses_with(result)
    node.graph.erase_node(reader)
    return True


_REWRITES = {
    **dict.fromkeys(_PRODUCTS | _ADDING_PRODUCTS, _rewrite_product),
    aten.convolution.default: _rewrite_conv,
    aten.convolution_backward.default: _rewrite_conv_backward,
}


def rewrite(graph: Graph, wait: bool) -> Counter[str]:
    """Returns how many nodes went to "kgen", stayed with "pytorch", and were "fused"."""
    counts: Counter[str] = Counter()
    for node in list(graph.nodes):
        rewrite_node = _REWRITES.get(node.target)
        if rewrite_node:
            counts["kgen" if _has_kernels(node) and rewrite_node(node, wait) else "pytorch"] += 1
            if node.target in (ops.matmul, ops.conv):
                counts["fused"] += _fuse_activation(node)
    return counts
