"""Latency of two real models through kgen, beside eager PyTorch and Inductor, on the CPU.

Needs the wheel, torch and transformers. kgen's first call waits until every layer is tuned.
"frozen" is Inductor at its best for inference: with the weights folded and packed beforehand.
"""

import argparse
import statistics
import time
from collections.abc import Callable
from typing import Any

import torch
from kgen.torch_backend import compile_graph
from torch._inductor import config as inductor_config
from transformers import AutoModel

INPUTS: dict[str, Callable[[int], Any]] = {
    "microsoft/resnet-50": lambda batch: torch.randn(batch, 3, 224, 224),
    "google-bert/bert-base-uncased": lambda batch: torch.randint(1000, 20000, (batch, 128)),
}


def median_milliseconds(runners: dict[str, Any], input: Any, rounds: int) -> dict[str, float]:
    times: dict[str, list[float]] = {name: [] for name in runners}
    for _ in range(rounds):
        for name, run in runners.items():
            start = time.perf_counter()
            run(input)
            times[name].append(1000 * (time.perf_counter() - start))
    return {name: statistics.median(samples) for name, samples in times.items()}


def compare(name: str, batch: int, rounds: int, wait: bool) -> None:
    torch.compiler.reset()
    model, input = AutoModel.from_pretrained(name).eval(), INPUTS[name](batch)
    runners = {
        "eager": model,
        "inductor": torch.compile(model),
        "frozen": torch.compile(model, options={"freezing": True}),
        "kgen": torch.compile(model, backend=compile_graph, options={"wait": wait}),
    }
    outputs = {}
    for runner, run in runners.items():
        # Dynamo reads this setting from the global configuration alone.
        with inductor_config.patch(freezing=runner == "frozen"):
            outputs[runner] = run(input).last_hidden_state
    torch.testing.assert_close(outputs["kgen"], outputs["eager"], atol=1e-3, rtol=1e-3)
    if rounds:
        times = median_milliseconds(runners, input, rounds)
        cells = [
            f"{runner} {ms:.1f} ms ({ms / times['kgen']:.2f}x)" for runner, ms in times.items()
        ]
        print(f"{name}, batch {batch}:", ", ".join(cells), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", choices=INPUTS, action="append")
    parser.add_argument("--batch", type=int, action="append")
    parser.add_argument("--rounds", type=int, default=9, help="0 only tunes and checks")
    parser.add_argument("--no-wait", action="store_true", help="time kgen's first answers")
    options = parser.parse_args()
    torch.manual_seed(0)
    with torch.no_grad():
        for name in options.model or INPUTS:
            for batch in options.batch or (1, 8):
                compare(name, batch, options.rounds, not options.no_wait)


if __name__ == "__main__":
    main()
