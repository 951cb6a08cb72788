"""PyTorch's own samples, through the backend: a seeded few of each, or all with KGEN_SWEEP."""

import os
import random

import pytest
import torch
from kgen.torch_backend import compile_graph, counts
from torch.testing._internal.common_methods_invocations import op_db
from torch.utils._pytree import tree_map_only

FUNCTIONAL = ["linear", "conv1d", "conv2d", "conv3d"]
NAMES = ["mm", "bmm", "addmm", "matmul", *(f"nn.functional.{name}" for name in FUNCTIONAL)]
OPS = [op for op in op_db if op.name in NAMES]


def check_sample(op, sample, dtype):
    arguments = (sample.input, *sample.args)
    torch.compiler.reset()
    compiled = torch.compile(
        lambda *given: op.op(*given, **sample.kwargs), backend=compile_graph, fullgraph=True
    )
    found = compiled(*arguments)
    wanted = op.op(*tree_map_only(torch.Tensor, torch.Tensor.double, arguments), **sample.kwargs)
    # Some of these round an intermediate, so the error follows the largest result.
    error = 1e-5 if dtype == torch.float32 else 2**-7
    scale = wanted.nan_to_num(0, 0, 0).abs().max().item() if wanted.numel() else 0
    assert found.dtype == dtype
    torch.testing.assert_close(
        found.double(), wanted, rtol=error, atol=error * scale, equal_nan=True
    )


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16], ids=str)
@pytest.mark.parametrize("op", OPS, ids=lambda op: op.formatted_name)
def test_samples(op, dtype):
    samples = list(op.sample_inputs("cpu", dtype))
    samples += [sample.noncontiguous() for sample in samples]
    if "KGEN_SWEEP" not in os.environ:
        samples = random.Random(op.name + str(dtype)).sample(samples, 2)
    counts.clear()
    for sample in samples:
        check_sample(op, sample, dtype)
    print(f"{op.formatted_name} {dtype}: {len(samples)} samples, {dict(counts)}")
    assert counts["pytorch"] == 0
    assert counts["kgen"] > 0
