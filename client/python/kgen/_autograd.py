"""Calls on tensors that need gradients: kgen does the products, and autograd the epilogue."""

import inspect
from collections.abc import Callable
from functools import cache, partial
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

import kgen

_ACTIVATIONS: dict[str | None, Callable[[Tensor], Tensor]] = {
    None: lambda tensor: tensor,
    "none": lambda tensor: tensor,
    "relu": functional.relu,
    "gelu": functional.gelu,
    "gelu_tanh": partial(functional.gelu, approximate="tanh"),
    "silu": functional.silu,
}


class _Product(torch.autograd.Function):
    """A function that is linear in each of two tensors, given with its two gradients."""

    @staticmethod
    def forward(context: Any, a: Tensor, b: Tensor, product: Any, *gradients: Any) -> Tensor:
        context.save_for_backward(a, b)
        context.gradients = gradients
        return product(a, b)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        of_a, of_b = context.gradients
        a, b = context.saved_tensors
        return (
            of_a(gradient, b).sum_to_size(a.shape) if context.needs_input_grad[0] else None,
            of_b(a, gradient).sum_to_size(b.shape) if context.needs_input_grad[1] else None,
            None,
            None,
            None,
        )


def _matmul(a: Tensor, b: Tensor, wait: bool, **scalars: Any) -> Tensor:
    multiply = partial(kgen.matmul, alpha=scalars["alpha"], wait=wait)
    result = _Product.apply(
        a.unsqueeze(0) if a.dim() == 1 else a,
        b.unsqueeze(1) if b.dim() == 1 else b,
        multiply,
        lambda gradient, right: multiply(gradient, right.mT),
        lambda left, gradient: multiply(left.mT, gradient),
    )
    result = result.squeeze([axis for axis, side in ((-2, a), (-1, b)) if side.dim() == 1])
    if scalars["c"] is not None and scalars["beta"] != 0:
        result = result.add(scalars["c"].expand_as(result), alpha=scalars["beta"])
    return result


def _conv(input: Tensor, filter: Tensor, **window: Any) -> Tensor:
    return _Product.apply(
        input,
        filter,
        partial(kgen.conv, **window),
        partial(kgen.conv_backward_data, input_shape=input.shape, **window),
        partial(kgen.conv_backward_weights, filter_shape=filter.shape, **window),
    )


def _conv_backward_data(
    gradient: Tensor, filter: Tensor, input_shape: Any, **window: Any
) -> Tensor:
    return _Product.apply(
        gradient,
        filter,
        partial(kgen.conv_backward_data, input_shape=input_shape, **window),
        partial(kgen.conv, **window),
        lambda of_output, of_input: kgen.conv_backward_weights(
            of_input, of_output, filter.shape, **window
        ),
    )


def _conv_backward_weights(
    input: Tensor, gradient: Tensor, filter_shape: Any, **window: Any
) -> Tensor:
    return _Product.apply(
        input,
        gradient,
        partial(kgen.conv_backward_weights, filter_shape=filter_shape, **window),
        lambda of_filter, of_output: kgen.conv_backward_data(
            of_output, of_filter, input.shape, **window
        ),
        partial(kgen.conv, **window),
    )


class _Transpose(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, a: Tensor, perm: Any, wait: bool) -> Tensor:
        result = kgen.transpose(a, perm, wait=wait)
        context.inverse = perm and sorted(range(a.dim()), key=lambda axis: perm[axis] % a.dim())
        return result

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        return kgen.transpose(gradient, context.inverse), None, None


_OPERATIONS: dict[str, Callable[..., Tensor]] = {
    "matmul": _matmul,
    "conv": _conv,
    "conv_backward_data": _conv_backward_data,
    "conv_backward_weights": _conv_backward_weights,
    "transpose": lambda a, perm, wait: _Transpose.apply(a, perm, wait),
}


@cache
def _signature(name: str) -> inspect.Signature:
    return inspect.signature(getattr(kgen, name))


def run(name: str, positional: tuple[Any, ...], keywords: dict[str, Any] | None) -> Tensor:
    bound = _signature(name).bind(*positional, **(keywords or {}))
    bound.apply_defaults()
    arguments = bound.arguments
    for keyword in ("out", "out_dtype", "scale_a", "scale_b"):
        if arguments.pop(keyword, None) is not None:
            raise ValueError(f"kgen.{name} has no gradient with {keyword}=; use torch.no_grad()")
    bias, activation = arguments.pop("bias", None), arguments.pop("activation", None)
    if activation not in _ACTIVATIONS:
        raise ValueError(f"there is no activation called {activation!r}")

    result = _OPERATIONS[name](**arguments)
    for keyword, addend in (("bias", bias), ("c", arguments.get("c"))):
        if addend is not None and addend.dtype != result.dtype:
            raise TypeError(f"{keyword} must be {result.dtype}")
    if bias is not None:
        trailing = 0 if name == "matmul" else result.dim() - 2
        result = result + bias[(..., *[None] * trailing)].expand_as(result)
    return _ACTIVATIONS[activation](result)
