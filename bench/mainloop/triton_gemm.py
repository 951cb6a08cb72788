# mypy: ignore-errors
# Triton is not installed for linting, and its kernels are not ordinary Python.
"""A plain Triton GEMM, told all that kgen knows: its sizes, alignment and 32-bit offsets."""

import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource


@triton.jit
def gemm(a, b, out, size: tl.constexpr, tm: tl.constexpr, tn: tl.constexpr, tk: tl.constexpr):
    rows = tl.program_id(0) * tm + tl.arange(0, tm)
    columns = tl.program_id(1) * tn + tl.arange(0, tn)
    depth = tl.arange(0, tk)
    a += rows[:, None] * size + depth[None, :]
    b += columns[None, :] * size + depth[:, None]
    sums = tl.zeros((tm, tn), tl.float32)
    for _ in range(size // tk):
        sums = tl.dot(tl.load(a), tl.load(b), sums)
        a += tk
        b += tk
    tl.store(out + rows[:, None] * size + columns[None, :], sums.to(tl.float16))


def compile_gemm(
    target: str, wave_size: int, size: int, tile: tuple[int, int, int], instruction: int
) -> bytes:
    constants = dict(zip(("size", "tm", "tn", "tk"), (size, *tile), strict=True))
    signature = dict.fromkeys(("a", "b", "out"), "*fp16")
    signature |= dict.fromkeys(constants, "constexpr")
    facts = [["tt.divisibility", 16], ["tt.pointer_range", 32]]
    source = ASTSource(gemm, signature, constants, {(at,): facts for at in range(3)})
    options = {"num_warps": 4, "num_stages": 2, "matrix_instr_nonkdim": instruction}
    return triton.compile(source, GPUTarget("hip", target, wave_size), options).asm["hsaco"]
