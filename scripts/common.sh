# Sourced by the other scripts: where things are, and how to build them.
# shellcheck shell=bash

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
build=${KGEN_BUILD:-$root/build}
tools=${KGEN_TOOLS:-${XDG_CACHE_HOME:-$HOME/.cache}/kgen-tools}

# build_with GROUP [TARGET..]: installs what the group needs (see scripts/setup) and builds.
# Output goes to standard error, and only on failure. KGEN_BUILT=1 says that all is built.
build_with() {
    [[ -z ${KGEN_BUILT:-} ]] || return 0
    local group=$1 options=("-DKGEN_TOOLS=$tools") log
    shift
    "$root/scripts/setup" "$group" >&2
    case $group in
    test) options+=(-DKGEN_TESTS=ON -DKGEN_PYTHON=ON "-DPython_EXECUTABLE=$tools/python/bin/python") ;;
    bench | bundle) options+=(-DKGEN_BENCH=ON) ;;
    esac
    [[ -e $build/CMakeCache.txt ]] || options+=(-G Ninja)
    if ! log=$({ cmake -S "$root" -B "$build" "${options[@]}" &&
        cmake --build "$build" --parallel "$(nproc)" ${1:+--target "$@"}; } 2>&1); then
        echo "$log" >&2
        return 1
    fi
}
