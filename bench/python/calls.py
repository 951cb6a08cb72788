"""The cost of a call from Python, beside NumPy's, from tiny to large."""

import timeit
from collections.abc import Callable
from typing import Any

import kgen
import numpy as np


def microseconds(calls: list[Callable[[], Any]], repeats: int) -> list[float]:
    rounds = [[timeit.timeit(call, number=repeats) for call in calls] for _ in range(9)]
    return [1e6 * min(times) / repeats for times in zip(*rounds, strict=True)]


def compare(size: int) -> None:
    a, b = np.random.default_rng(0).random((2, size, size), np.float32)
    np.testing.assert_allclose(kgen.matmul(a, b, wait=True), a @ b, rtol=1e-4)
    ours, theirs = microseconds(
        [lambda: kgen.matmul(a, b), lambda: np.matmul(a, b)], min(20000, 1 + 10**9 // size**3)
    )
    print(f"{size:5}: kgen {ours:9.2f} us, numpy {theirs:9.2f} us, {theirs / ours:.2f}x")


if __name__ == "__main__":
    for side in (4, 24, 150, 900):
        compare(side)
