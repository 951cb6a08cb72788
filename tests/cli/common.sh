# Sourced by the tests here: a private folder to work in, and checks that end the test.
# shellcheck shell=bash
set -euo pipefail
# shellcheck source=scripts/common.sh
source "$(dirname "${BASH_SOURCE[0]}")/../../scripts/common.sh"

scratch=$(mktemp -d)
trap 'jobs -p | xargs -r kill 2>/dev/null; wait; rm -rf "$scratch"' EXIT
cd "$scratch"
export PATH=$build/bin:$root/scripts:$PATH KGEN_THREADS=1
export KGEN_DB=$scratch/kgen.db KGEN_SOCKET=$scratch/socket KGEN_LOCK_DIR=$scratch

fail() {
    echo "${BASH_SOURCE[-1]}:${BASH_LINENO[-2]}: $*" >&2
    exit 1
}

# exits STATUS COMMAND..: runs it, leaving its output in ./out and ./err.
exits() {
    local status=0
    "${@:2}" >out 2>err || status=$?
    ((status == $1)) || fail "${*:2} gave status $status, not $1: $(cat out err)"
}

# holds FILE PATTERN
holds() { grep -qE -- "$2" "$1" || fail "no '$2' in: $(cat "$1")"; }
lacks() { ! grep -qE -- "$2" "$1" || fail "'$2' in: $(cat "$1")"; }

# is FILTER [FILE]: a jq filter is true of the array of JSON lines in FILE, or else in ./out.
is() { jq -es "$1" "${2:-out}" >/dev/null || fail "not $1: $(cat "${2:-out}")"; }

# eventually COMMAND..: waits for it to succeed, however slow the machine.
eventually() {
    for _ in {1..3000}; do
        ! "$@" &>/dev/null || return 0
        sleep 0.1
    done
    fail "never true: $*"
}

gemm() { echo "{\"op\":\"gemm\",\"dtype\":\"${4:-f32}\",\"m\":$1,\"n\":$2,\"k\":$3}"; }
