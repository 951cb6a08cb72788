# A rehearsal of the bundle's gpu-check on the simulated GPU.
# shellcheck shell=bash source=tests/cli/common.sh
source "$(dirname "$0")/common.sh"

mkdir occupied small
touch occupied/precious
exits 1 bundle occupied
exits 0 bundle made
mv made 'moved bundle'
ldd 'moved bundle'/bin/* | grep '=>' | grep -v 'moved bundle' >outside || true
lacks outside 'not found|sqlite|cjson|nettle|libuv|kgen|pthreadpool'

gemm 33 17 40 f16 >small/hard.jsonl
echo '{"op":"transpose","dtype":"f16","shape":[40,24],"perm":[1,0]}' | tee small/sweep.jsonl >small/gpu.jsonl
check=(simulate sm_90a 'moved bundle/gpu-check' --cases small --tilings 3 --seconds 1000)
export OUT=$scratch/results

exits 0 "${check[@]}" cases sweep
is 'map(.result) == ["right"]' results/cases.jsonl
is 'length == 3 and all(.result == "right" and .config.kernel)' results/sweep.jsonl

exits 0 "${check[@]}" --resume --budget 2
holds out 'sweep passed before'
holds results/log.txt 'transpose f16 40x24 by 1,0 +simulated'
is '.[0] | .simulated and .kgen_us == null and .limits_us == {}' results/speed.jsonl
holds results/log.txt '== passed'

# A kernel that is wrong, or that takes its process down, is named; the sweep goes on.
for fault in skip crash; do
    KGEN_SIM_FAULT=$fault exits 1 "${check[@]}" --tilings 2 sweep
    is 'length == 2 and all(.result == "failed" and .config.kernel)' results/sweep.jsonl
    holds out 'FAILED: sweep'
done
is 'length == 1' results/speed.jsonl
