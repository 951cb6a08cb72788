"""Autotuned GEMM, convolution and transpose for NumPy arrays and PyTorch tensors."""

from kgen._native import (
    Error,
    conv,
    conv_backward_data,
    conv_backward_weights,
    matmul,
    transpose,
    version,
)

__version__ = version
__all__ = ["Error", "conv", "conv_backward_data", "conv_backward_weights", "matmul", "transpose"]
