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
    _replace(node, ops.matmul, a, b, c, "none", alpha, beta, wait)
    return True


def _settings(weight: Node, window: Any, wait: bool) -> ops.Settings | None:
    """From ATen's arguments, or None where no forward convolution matches them."""
    *lists, transposed, extra, groups = window
    spatial = _value(weight).dim() - 2
    stride, padding, dilation, extra = (
        list(values) * (spatial // len(values)) for values in (*lists, extra)
    )
    if transposed and any(e - p >= s for e, p, s in zip(extra, padding, stride, strict=True)):
        return None
    return ops.Settings(
        stride, padding, dilation, transposed, extra, groups, channels_last=False, wait=wait
    )


def _replace_conv(node: Node, target: Any, settings: ops.Settings, *arguments: Any) -> None:
    _replace(node, target, *arguments, *settings._replace(channels_last=_is_channels_last(node)))


def _rewrite_conv(node: Node, wait: bool) -> bool:
    input, weight, bias, *window = node.args
    settings = _settings(weight, window, wait)
    if settings:
        _replace_conv(node, ops.conv, settings, input, weight, bias, "none")
    return settings is not None


def _rewrite_conv_backward(node: Node, wait: bool) -> bool:
    gradient, input, weight, _bias_shape, *window, wanted = node.args
    settings = _settings(weight, window, wait)
    if not settings:
        return False
    targets = (ops.input_gradient, ops.weight_gradient)  # and the third result is the bias's
    for item in list(node.users):
        _, which = item.args
        if not wanted[which]:
            item.replace_all_uses_with(None)
            node.graph.erase_node(item)
        elif which < len(targets):
            _replace_conv(item, targets[which], settings, gradient, input, weight)
        else:
            axes = [axis for axis in range(_value(gradient).dim()) if axis != 1]
            _replace(item, aten.sum.dim_IntList, gradient, axes)
    node.graph.erase_node(node)
    return True


def _sole_readers(node: Node) -> list[Node]:
    """The node, its only reader, and so on for as long as those are reshapes."""
    chain = [node]
    while len(chain[-1].users) == 1 and (len(chain) == 1 or chain[-1].target in _RESHAPES):
        chain.extend(chain[-1].users)
    return chain


def _fuse_activation(node: Node) -> bool:
    *results, reader = _sole_readers(node)
    if reader.target not in _ACTIVATIONS:
        return False
    is_tanh = reader.kwargs.get("approximate") == "tanh"
    activation = "gelu_tanh" if is_tanh else _ACTIVATIONS[reader.target]
    node.update_arg(ops.ACTIVATION_ARGUMENT, activation)
    # The activation's result was no view, and autograd would forbid changing one in place.
    for reshape in results[1:]:
        reshape.target = aten._unsafe_view.default
    reader.replace_all_uses_with(results[-1])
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
