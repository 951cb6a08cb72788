#!/usr/bin/env bash
# scripts/run tunes once, remembers, and reports a bad line while running the rest.
set -euo pipefail
trap 'echo "failed at line $LINENO: $BASH_COMMAND; the output was: ${output:-}" >&2' ERR
run=$(dirname "$0")/../../scripts/run
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
export KGEN_DB=$work/run.db KGEN_BUDGET=0.2 KGEN_DEVICE=cpu KGEN_THREADS=1
echo '4x30x16:4x16x20' >"$work/my shapes.txt"

output=$("$run" "$work/my shapes.txt")
[[ $output == *"vector path"*"gemm f32"*"Launched 1 of 1"*"The daemon tuned 1,"* ]]

output=$("$run" - <"$work/my shapes.txt")
[[ $output == *"Launched 1 of 1"*"Nothing was tuned or compiled"* ]]

echo '30x16:17x20' >>"$work/my shapes.txt"
output=$("$run" "$work/my shapes.txt" 2>&1 || echo "exit $?")
[[ $output == *"my shapes.txt:2:"*"Launched 1 of 1"*"exit 1" ]]

output=$(KGEN_BUDGET=soon "$run" 2>&1 || echo "exit $?")
[[ $output == *soon*"exit 1" ]]
