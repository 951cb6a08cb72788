"""kgen's calls as PyTorch operators, so that a compiled graph can hold them."""

from typing import Any

import torch
from torch import Tensor

import kgen
from kgen._tensors import empty

_WINDOW = "int[] stride, int[] padding, int[] dilation, bool transposed, int[] extra, int groups"
_library = torch.library.Library("kgen", "DEF")


def _define(schema: str, real: Any, fake: Any) -> Any:
    name = _library.define(schema)
    _library.impl(name, real, "CompositeExplicitAutograd")
    torch.library.register_fake(f"kgen::{name}", fake, lib=_library)
    return getattr(torch.ops.kgen, name).default


def _matmul(
    a: Tensor, b: Tensor, c: Tensor | None, alpha: float, beta: float, wait: bool, activation: Any
) -> Tensor:
    if beta == 1:  # the cheaper way in, for the usual vector
        return kgen.matmul(a, b, c, activation, alpha=alpha, wait=wait)
    return kgen.matmul(a, b, None, activation, c=c, alpha=alpha, beta=beta, wait=wait)


def _fake_matmul(a: Tensor, b: Tensor, *_: Any) -> Tensor:
    return a.new_empty(a.shape[:-1] + (b.shape[-1:] if b.dim() > 1 else ()))


def _window(
    stride: Any,
    padding: Any,
    dilation: Any,
    transposed: bool,
    extra: Any,
    groups: int,
    channels_last: bool,
    wait: bool,
) -> dict[str, Any]:
    if transposed:  # its extra output takes the place of trailing padding
        padding = [(pad, max(pad - more, 0)) for pad, more in zip(padding, extra, strict=True)]
    return {
        "stride": stride,
        "padding": padding,
        "dilation": dilation,
        "groups": groups,
        "channels_last": channels_last,
        "wait": wait,
    }


def _conv_shape(input: Tensor, weight: Tensor, *window: Any) -> tuple[int, ...]:
    stride, padding, dilation, transposed, extra, groups = window[:6]
    sizes = []
    for axis, size in enumerate(input.shape[2:]):
        reach = dilation[axis] * (weight.shape[2 + axis] - 1) + 1 - 2 * padding[axis]
        if transposed:
            sizes.append((size - 1) * stride[axis] + reach + extra[axis])
        else:
            sizes.append((size - reach) // stride[axis] + 1)
    return (input.shape[0], weight.shape[1] * groups if transposed else weight.shape[0], *sizes)


def _conv(input: Tensor, weight: Tensor, bias: Tensor | None, *rest: Any) -> Tensor:
    *window, activation = rest
    if not window[3]:
        return kgen.conv(input, weight, bias, activation, **_window(*window))
    shape = _conv_shape(input, weight, *window)
    return kgen.conv_backward_data(input, weight, shape, bias, activation, **_window(*window))


def _fake_conv(input: Tensor, weight: Tensor, _bias: Tensor | None, *window: Any) -> Tensor:
    return empty(input, _conv_shape(input, weight, *window), None, window[6])


def _input_gradient(gradient: Tensor, input: Tensor, weight: Tensor, *window: Any) -> Tensor:
    if window[3]:
        return kgen.conv(gradient, weight, **_window(*window))
    return kgen.conv_backward_data(gradient, weight, input.shape, **_window(*window))


def _weight_gradient(gradient: Tensor, input: Tensor, weight: Tensor, *window: Any) -> Tensor:
    if window[3]:
        input, gradient = gradient, input
    return kgen.conv_backward_weights(input, gradient, weight.shape, **_window(*window))


# Those that take an activation take it last.
matmul = _define(
    "matmul(Tensor a, Tensor b, Tensor? c, float alpha, float beta, bool wait, str activation)"
    " -> Tensor",
    _matmul,
    _fake_matmul,
)
conv = _define(
    f"conv(Tensor input, Tensor weight, Tensor? bias, {_WINDOW}, bool channels_last, bool wait,"
    " str activation) -> Tensor",
    _conv,
    _fake_conv,
)
_GRADIENT = (
    f"(Tensor gradient, Tensor input, Tensor weight, {_WINDOW}, bool channels_last, bool wait)"
    " -> Tensor"
)
input_gradient = _define(
    f"input_gradient{_GRADIENT}",
    _input_gradient,
    lambda gradient, input, _, *window: empty(gradient, input.shape, None, window[6]),
)
weight_gradient = _define(
    f"weight_gradient{_GRADIENT}",
    _weight_gradient,
    lambda gradient, _, weight, *window: empty(gradient, weight.shape, None, window[6]),
)
