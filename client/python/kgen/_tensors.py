"""What the native module needs to know of a PyTorch tensor."""

from functools import cache

import torch
from torch import Tensor

LIBRARY: str = torch._C.__file__
_GPU = "hip" if torch.version.hip else "cuda"


@cache
def _name_and_size(dtype: torch.dtype) -> tuple[str, int]:
    return str(dtype).removeprefix("torch."), dtype.itemsize


def _gpu_name(tensor: Tensor) -> str:
    if not tensor.is_cuda:
        raise ValueError(f"kgen has no kernels for the device {tensor.device}")
    return f"{_GPU}:{tensor.get_device()}"


def describe(tensor: Tensor) -> tuple[object, ...]:
    # These two leave the memory holding something other than the values.
    is_lazy = tensor.is_neg() or tensor.is_conj()
    if is_lazy:
        tensor = tensor.resolve_conj().resolve_neg()
    name, size = _name_and_size(tensor.dtype)
    return (
        tensor,
        is_lazy,
        tensor.data_ptr(),
        name,
        size,
        tensor.shape,
        tensor.stride(),
        "cpu" if tensor.is_cpu else _gpu_name(tensor),
        tensor.requires_grad and torch.is_grad_enabled(),
    )


def empty(like: Tensor, shape: tuple[int, ...], dtype: str | None, channels_last: bool) -> Tensor:
    element = getattr(torch, dtype) if dtype else like.dtype
    if not channels_last:
        return like.new_empty(shape, dtype=element)
    order = (0, *range(2, len(shape)), 1)
    return torch.empty_permuted(shape, order, dtype=element, device=like.device)


def route(result: Tensor) -> tuple[int, int]:
    """The thread count and the stream that PyTorch's own kernels would use."""
    # The result may be an `out` that autograd has saved, and must know to be changed.
    torch.autograd.graph.increment_version(result)
    if result.is_cpu:
        return torch.get_num_threads(), 0
    return 0, torch.cuda.current_stream(result.device).cuda_stream
