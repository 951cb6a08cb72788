# status, watch and cancel, against a private daemon.
# shellcheck shell=bash source=tests/cli/common.sh
source "$(dirname "$0")/common.sh"

# ask PROBLEM: a client that waits for the tuned kernel.
ask() {
    jq -c '{jsonrpc: "2.0", id: 1, method: "get", params: {problem: ., device: "cpu", wait: true}}' <<<"$1" |
        socat -t 600 - "UNIX-CONNECT:$KGEN_SOCKET"
}
has_job() { kgen-tune status --json | jq -e '.jobs[0]'; }

exits 1 kgen-tune status
holds err "$KGEN_SOCKET"

kgend --budget 600 2>log &
eventually kgen-tune status
ask "$(gemm 768 768 768)" >reply &
client=$!
eventually has_job
exits 0 kgen-tune status
holds out 'job [0-9]+ (queued|running): gemm f32 768x768x768'
holds out 'hit rate +0.0%'
job=$(has_job | jq .job)

kgen-tune watch >watched &
watcher=$!
exits 1 kgen-tune cancel 999 "$job"
holds err 999
holds out "job $job cancelled"
wait $client $watcher
is '.[0].error.code == 14' reply
