#!/usr/bin/env python3
"""Prints the main loop's instruction counts and registers beside Triton's. Needs no GPU.

Both compile the same f16 GEMM, with both operands contiguous in k, at the same tile, wave count
and matrix instruction. Exits with 1 unless kgen has fewer other instructions per matrix
instruction, and no more registers, on every row.
"""

import argparse
import json
import re
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from triton_gemm import compile_gemm

SIZE = 4096
INSTRUCTION = re.compile(r"^\t(\S+)(.*?)// ([0-9A-F]+):", re.MULTILINE)


@dataclass
class Case:
    target: str
    wave_size: int
    tile: tuple[int, int, int]
    instruction: int
    prefetch: int


CASES = [
    Case("gfx942", 64, (128, 128, 64), 32, 1),
    Case("gfx1100", 32, (128, 128, 32), 16, 0),
]


@dataclass
class Loop:
    matrix: int
    other: int
    registers: int

    @property
    def overhead(self) -> float:
        return self.other / self.matrix


def output_of(*command: str | Path, stdin: str = "") -> str:
    return subprocess.run(
        command, input=stdin, check=True, stdout=subprocess.PIPE, text=True
    ).stdout


def count_matrix(names: list[str]) -> int:
    return sum(name.startswith(("v_mfma", "v_wmma")) for name in names)


def main_loop(code: Path) -> Loop:
    """Measures the backward branch that spans the most matrix instructions."""
    listing = [
        (int(address, 16), name, operands)
        for name, operands, address in INSTRUCTION.findall(output_of("llvm-objdump-22", "-d", code))
    ]
    loops = []
    for end, name, operands in listing:
        if name.startswith(("s_cbranch", "s_branch")) and int(operands) >= 1 << 15:
            start = end + 4 + 4 * (int(operands) - (1 << 16))
            loops.append([each for at, each, _ in listing if start <= at <= end])
    body = max(loops, key=count_matrix)
    notes = output_of("llvm-readelf-22", "--notes", code)
    registers = max(map(int, re.findall(r"\.vgpr_count:\s+(\d+)", notes)))
    return Loop(count_matrix(body), len(body) - count_matrix(body), registers)


def kgen_loop(kgen_tune: str, case: Case, folder: Path) -> Loop:
    sizes = {"m": SIZE, "n": SIZE, "k": SIZE}
    problem = {"op": "gemm", "dtype": "f16", **sizes, "b_strides": [1, SIZE]}
    config = {
        "kernel": "gpu_tiled",
        **dict(zip(("tile_m", "tile_n", "tile_k"), case.tile, strict=True)),
        "instruction": case.instruction,
        "prefetch": case.prefetch,
        "schedule": 1,
        "buffer_loads": 1,
    }
    options = ["--target", case.target, "--config", json.dumps(config)]
    output_of(kgen_tune, "emit", *options, "--out", folder, "-", stdin=json.dumps(problem))
    return main_loop(next(folder.glob("*.co")))


def triton_loop(case: Case, folder: Path) -> Loop:
    code = folder / "triton.hsaco"
    code.write_bytes(compile_gemm(case.target, case.wave_size, SIZE, case.tile, case.instruction))
    return main_loop(code)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kgen-tune", default="build/bin/kgen-tune")
    arguments = parser.parse_args()
    print("target   tile        instruction  kernel  matrix  other  ratio  registers")
    ahead = True
    for case in CASES:
        with tempfile.TemporaryDirectory() as folder:
            ours = kgen_loop(arguments.kgen_tune, case, Path(folder))
            theirs = triton_loop(case, Path(folder))
        ahead &= ours.overhead < theirs.overhead and ours.registers <= theirs.registers
        tile = "x".join(map(str, case.tile))
        for name, loop in (("kgen", ours), ("Triton", theirs)):
            print(
                f"{case.target:8} {tile:11} {case.instruction:11}  {name:6}"
                f"{loop.matrix:8}{loop.other:7}{loop.overhead:7.2f}{loop.registers:11}"
            )
    return 0 if ahead else 1


if __name__ == "__main__":
    sys.exit(main())
