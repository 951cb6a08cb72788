"""kgen's calls as PyTorch operators, so that a compiled graph can hold them."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

import kgen
from kgen._tensors import empty

_library = torch.library.Library("kgen", "DEF")


def _define(schema: str, real: Any, fake: Any) -> Any:
    name = _library.define(schema)
    _library.impl(name, real, "CompositeExplicitAutograd")
    torch.library.register_fake(f"kgen::{name}", fake, lib=_library)
    return getattr(torch.ops.kgen, name).default


def _matmul(
    a: Tensor, b: Tensor, c: Tensor | None, activation: Any, alpha: float, beta: float, wait: bool
) -> Tensor:
    if beta == 1:  # the cheaper way in, for the usual vector
        return kgen.matmul(a, b, c, activation, alpha=alpha, wait=wait)
    return kgen.matmul(a, b, None, activation, c=c, alpha=alpha, beta=beta, wait=wait)


def _fake_matmul(a: Tensor, b: Tensor, *_: Any) -> Tensor:
    return a.new_empty(a.shape[:-1] + (b.shape[-1:] if b.dim() > 1 else ()))


#: Where `matmul` and `conv` both take their activation.
ACTIVATION_ARGUMENT = 3

matmul = _define(
    "matmul(Tensor a, Tensor b, Tensor? c, str activation, float alpha, float beta, bool wait)"
    " -> Tensor",
    _matmul,
    _fake_matmul,
)


class Settings(NamedTuple):
    """The last arguments of every convolution operator. Each sequence has an entry per axis."""

    stride: Sequence[int]
    padding: Sequence[int]
    dilation: Sequence[int]
    transposed: bool
    output_padding: Sequence[int]
    groups: int
    channels_last: bool
    wait: bool

    def keywords(self) -> dict[str, Any]:
        """For kgen's functions, where output padding takes the place of trailing padding."""
        padding: Sequence[Any] = self.padding
        if self.transposed:
            sides = zip(self.padding, self.output_padding, strict=True)
            padding = [(pad, max(pad - extra, 0)) for pad, extra in sides]
        return {
            "stride": self.stride,
            "padding": padding,
            "dilation": self.dilation,
            "groups": self.groups,
            "channels_last": self.channels_last,
            "wait": self.wait,
        }

    def result_shape(self, input: Tensor, weight: Tensor) -> tuple[int, ...]:
        sizes = []
        for axis, size in enumerate(input.shape[2:]):
            reach = self.dilation[axis] * (weight.shape[2 + axis] - 1) + 1 - 2 * self.padding[axis]
            if self.transposed:
                sizes.append((size - 1) * self.stride[axis] + reach + self.output_padding[axis])
            else:
                sizes.append((size - reach) // self.stride[axis] + 1)
        channels = weight.shape[1] * self.groups if self.transposed else weight.shape[0]
        return (input.shape[0], channels, *sizes)


def _define_conv(head: str, real: Any, shape: Any) -> Any:
    """`real` and `shape` take the settings as one, and then the arguments that `head` lists."""
    count = len(Settings._fields)

    def run(*arguments: Any) -> Tensor:
        return real(Settings(*arguments[-count:]), *arguments[:-count])

    def fake(*arguments: Any) -> Tensor:
        settings = Settings(*arguments[-count:])
        sizes = shape(settings, *arguments[:-count])
        return empty(arguments[0], sizes, None, settings.channels_last)

    return _define(
        f"{head}, int[] stride, int[] padding, int[] dilation, bool transposed,"
        " int[] output_padding, int groups, bool channels_last, bool wait) -> Tensor",
        run,
        fake,
    )


def _conv(
    settings: Settings, input: Tensor, weight: Tensor, bias: Tensor | None, activation: Any
) -> Tensor:
    if not settings.transposed:
        return kgen.conv(input, weight, bias, activation, **settings.keywords())
    shape = settings.result_shape(input, weight)
    return kgen.conv_backward_data(input, weight, shape, bias, activation, **settings.keywords())


def _input_gradient(settings: Settings, gradient: Tensor, input: Tensor, weight: Tensor) -> Tensor:
    if settings.transposed:
        return kgen.conv(gradient, weight, **settings.keywords())
    return kgen.conv_backward_data(gradient, weight, input.shape, **settings.keywords())


def _weight_gradient(settings: Settings, gradient: Tensor, input: Tensor, weight: Tensor) -> Tensor:
    if settings.transposed:
        input, gradient = gradient, input
    return kgen.conv_backward_weights(input, gradient, weight.shape, **settings.keywords())


conv = _define_conv(
    "conv(Tensor input, Tensor weight, Tensor? bias, str activation",
    _conv,
    lambda settings, input, weight, *_: settings.result_shape(input, weight),
)
input_gradient = _define_conv(
    "input_gradient(Tensor gradient, Tensor input, Tensor weight",
    _input_gradient,
    lambda _settings, _gradient, input, _weight: input.shape,
)
weight_gradient = _define_conv(
    "weight_gradient(Tensor gradient, Tensor input, Tensor weight",
    _weight_gradient,
    lambda _settings, _gradient, _input, weight: weight.shape,
)
