from collections.abc import Sequence
from typing import Literal, TypeAlias, TypedDict, TypeVar

from typing_extensions import Unpack

_Array = TypeVar("_Array")
_Activation: TypeAlias = Literal["none", "relu", "gelu", "gelu_tanh", "silu"] | None

class _Window(TypedDict, total=False):
    stride: int | Sequence[int]
    padding: int | Sequence[int | Sequence[int]]
    dilation: int | Sequence[int]
    groups: int
    channels_last: bool | None
    out_dtype: object
    wait: bool

class Error(RuntimeError): ...

version: str

def matmul(
    a: _Array,
    b: _Array,
    bias: _Array | None = None,
    activation: _Activation = None,
    *,
    c: _Array | None = None,
    alpha: float = 1.0,
    beta: float = 1.0,
    scale_a: _Array | None = None,
    scale_b: _Array | None = None,
    out_dtype: object = None,
    out: _Array | None = None,
    wait: bool = False,
) -> _Array: ...
def conv(
    input: _Array,
    filter: _Array,
    bias: _Array | None = None,
    activation: _Activation = None,
    *,
    out: _Array | None = None,
    **window: Unpack[_Window],
) -> _Array: ...
def conv_backward_data(
    gradient: _Array,
    filter: _Array,
    input_shape: Sequence[int],
    bias: _Array | None = None,
    activation: _Activation = None,
    *,
    out: _Array | None = None,
    **window: Unpack[_Window],
) -> _Array: ...
def conv_backward_weights(
    input: _Array,
    gradient: _Array,
    filter_shape: Sequence[int],
    *,
    out: _Array | None = None,
    **window: Unpack[_Window],
) -> _Array: ...
def transpose(
    a: _Array, perm: Sequence[int] | None = None, *, out: _Array | None = None, wait: bool = False
) -> _Array: ...
