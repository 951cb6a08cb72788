# `emit` with a real compiler, and `run` on several simulated GPUs at once.
# shellcheck shell=bash source=tests/cli/common.sh
source "$(dirname "$0")/common.sh"

exits 0 kgen-tune emit --target gfx90a --out code/deeper - < <(gemm 512 512 512 f16)
holds out 'registers [1-9][0-9]*, shared memory [0-9]+ B, spills 0 B, occupancy [1-9]'
holds code/deeper/*.co ELF
is '.[0].registers > 0' code/deeper/*.json
exits 1 kgen-tune emit --target z80 --out code - </dev/null
holds err z80

export KGEN_SIM_DEVICES=2
exits 0 simulate gfx942 kgen-tune devices --json
is 'map(.name) == ["hip:0", "hip:1", "cpu"]'
{ gemm 16 16 16 f16 && gemm 16 32 16 f16; } >work
exits 0 simulate gfx942 kgen-tune run --device all --budget 3 work
holds out '^2 tuned'
holds out 'gemm f16 16x32x16 nn +simulated +- '
exits 0 simulate gfx942 kgen-tune list --device hip:1 --json
is 'length == 2 and all(.simulated)'
exits 1 simulate gfx942 kgen-tune run --device hip:0,hip:7 work
