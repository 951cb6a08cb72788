# The benchmark: each peer that is installed must run its kinds of problem, and be right.
# shellcheck shell=bash source=tests/cli/common.sh
source "$(dirname "$0")/common.sh"

# A sanitizer's runtime would load the system's C++ library, which is too old for oneDNN.
LD_LIBRARY_PATH=$tools/peers/lib exits 0 bench --device cpu --threads 2 --no-tune --json "$root/tests/cli/peers.jsonl"
is 'length == 9 and all(.kgen_us > 0 and .faults == {}) and .[-1].limits_us.memcpy > 0'
declare -A problems_of=([onednn]=9 [openblas]=5 [libxsmm]=3)
for peer in "${!problems_of[@]}"; do
    [[ ! -e $build/lib/kgen-peer-$peer.so ]] ||
        is "map(select(.peers_us.$peer > 0)) | length == ${problems_of[$peer]}"
done

echo 'mb64ic8ih6oc8kh3n"net:layer"' >layers
exits 0 bench --device cpu --tune-only --budget 1 --batch 2 --class net layers "$root/tests/cli/peers.jsonl"
exits 0 kgen-tune list --json
is 'map(select(.tuned) | .problem.input) == [[2, 8, 6, 6]]'
exits 0 bench --device cpu --batch 2 layers
holds out '^net +conv f32 2x8x6x6'
holds out 'geometric means'
