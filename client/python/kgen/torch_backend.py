"""The backend behind torch.compile(model, backend="kgen")."""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch._dynamo.backends.common import aot_autograd
from torch._functorch.aot_autograd import make_boxed_func
from torch.fx import GraphModule

from kgen._torch_rewrite import rewrite

#: Products and convolutions compiled so far: sent to "kgen", left to "pytorch", and "fused" with
#: an activation.
counts: Counter[str] = Counter()

_DEFAULTS = {"wait": False, "inductor": True}

# With fewer element-wise nodes than this, Inductor has too little to fuse to repay its compile.
_WORTH_FUSING = 8


def _is_worth_fusing(module: GraphModule) -> bool:
    tags = (getattr(node.target, "tags", ()) for node in module.graph.nodes)
    return sum(torch.Tag.pointwise in found for found in tags) >= _WORTH_FUSING


def compile_graph(
    module: GraphModule,
    examples: Sequence[Any],
    options: dict[str, bool] | None = None,
    mode: str = "default",
) -> Any:
    settings = _DEFAULTS | {"wait": mode.startswith("max-autotune")} | (options or {})
    if unknown := settings.keys() - _DEFAULTS.keys():
        raise ValueError(f"unknown options {sorted(unknown)}; kgen has {sorted(_DEFAULTS)}")

    def compile_aten(aten_module: GraphModule, inputs: Sequence[Any]) -> Any:
        counts.update(rewrite(aten_module.graph, settings["wait"]))
        aten_module.recompile()
        compiled: Callable[..., Any] = aten_module.forward
        if settings["inductor"] and _is_worth_fusing(aten_module):
            with torch.no_grad():
                compiled = torch._inductor.compile(aten_module, list(inputs))
        return make_boxed_func(compiled)

    return aot_autograd(fw_compiler=compile_aten)(module, examples)
