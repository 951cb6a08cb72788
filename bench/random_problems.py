#!/usr/bin/env python3
"""Prints seeded random problems of each benchmark class, as JSON lines for scripts/bench."""

import argparse
import json
import math
import random
from collections.abc import Callable
from typing import Any

Problem = dict[str, Any]


def size(low: int, high: int, unit: int = 1) -> int:
    """Spread evenly over the orders of magnitude."""
    return max(1, round(math.exp(random.uniform(math.log(low), math.log(high))) / unit)) * unit


def gemm(m: int, n: int, k: int, dtype: str = "f32") -> Problem:
    problem: Problem = {"op": "gemm", "dtype": dtype, "m": m, "n": n, "k": k}
    return problem | ({"b_strides": [1, k]} if random.random() < 0.3 else {})


def dense() -> Problem:
    m, n, k = (size(256, 1536, 64) for _ in range(3))
    return gemm(m, n, k, random.choice(["f32", "f32", "bf16", "i8"]))


def skinny() -> Problem:
    m, n = random.sample([size(1, 16), size(768, 4096, 64)], 2)
    return gemm(m, n, size(512, 4096, 64), random.choice(["f32", "f32", "bf16"]))


def odd() -> Problem:
    m, n, k = (size(9, 250) for _ in range(3))
    batch = size(8, 200) if m * n * k < 50_000 else 1
    problem = gemm(m, n, k)
    if "b_strides" in problem:
        problem["b_strides"].insert(0, n * k)
    return problem | {"batch": [batch]}


def non_packed() -> Problem:
    def strides(rows: int, columns: int) -> list[int]:
        return random.choice([[columns + size(8, 1024, 8), 1], [1, rows], [2 * columns, 2]])

    m, n, k = (size(96, 768, 16) for _ in range(3))
    return gemm(m, n, k) | {"a_strides": strides(m, k), "b_strides": strides(k, n)}


def fused() -> Problem:
    activation = random.choice(["relu", "gelu", "gelu_tanh", "silu"])
    sizes = size(64, 512, 16), size(256, 3072, 64), size(64, 1024, 64)
    return gemm(*sizes) | {"bias": True, "activation": activation}


def window(side: int, channels: int, filters: int, groups: int, taps: int) -> Problem:
    return {
        "op": "conv",
        "dtype": "f32",
        "input": [size(1, 4), channels, side, side],
        "filter": [filters, channels // groups, taps, taps],
        "groups": groups,
        "stride": [random.choice([1, 1, 2])] * 2,
        "padding": [[taps // 2] * 2] * 2,
        "layout": random.choice(["nchw", "nhwc"]),
    }


def conv() -> Problem:
    side = size(7, 80)
    channels, filters = (size(1024 // side, 4096 // side, 16) for _ in range(2))
    direction = random.choice(["forward", "forward", "backward_data", "backward_weights"])
    return window(side, channels, filters, 1, random.choice([1, 3, 3, 5])) | {
        "direction": direction
    }


def depthwise() -> Problem:
    side = size(7, 112)
    channels = size(2048 // side, 8192 // side, 8)
    return window(side, channels, channels, channels, random.choice([3, 3, 5, 7]))


def transpose() -> Problem:
    rank = random.choice([2, 2, 3, 4])
    side = round(1_000_000 ** (1 / rank))
    perm = list(range(rank))
    while perm == sorted(perm):
        random.shuffle(perm)
    shape = [size(side // 3, side * 2) for _ in perm]
    return {"op": "transpose", "dtype": random.choice(["f32", "f16"]), "shape": shape, "perm": perm}


CLASSES: list[Callable[[], Problem]] = [
    dense,
    skinny,
    odd,
    non_packed,
    fused,
    conv,
    conv,
    depthwise,
    transpose,
]

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--each", type=int, default=5, help="problems per class; twice for conv")
    options = parser.parse_args()
    random.seed(options.seed)
    for draw in CLASSES:
        for _ in range(options.each):
            print(json.dumps({"name": draw.__name__.replace("_", "-")} | draw()))
