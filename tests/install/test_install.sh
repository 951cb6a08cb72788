#!/usr/bin/env bash
# test_install.sh BUILD: uses an installed kgen and the Debian package as their users would, outside
# the checkout.
set -euo pipefail
trap 'echo "failed at line $LINENO: $BASH_COMMAND" >&2' ERR
build=$(realpath "$1")
work=$(mktemp -d /tmp/kgen-install.XXXXXX)
daemon=
stop_daemon() {
    [[ -z $daemon ]] || { kill "$daemon" && wait "$daemon"; }
    daemon=
}
trap 'stop_daemon; rm -rf "$work"' EXIT
cd "$work"
export KGEN_SOCKET=$work/socket KGEN_THREADS=1

# runs_tuned PREFIX PROGRAM: the example must get a tuned kernel from the daemon under PREFIX.
runs_tuned() {
    "$1/bin/kgend" --db "$work/kgen.db" --budget 0.2 2>log &
    daemon=$!
    until grep -qs listening log; do
        kill -0 "$daemon"
        sleep 0.02
    done
    [[ $("$2") == "out[2][3] = 180, from the tuned kernel {"* ]]
    stop_daemon
    rm log
}

echo "cmake --install, moved afterwards, and find_package"
cmake --install "$build" --prefix "$work/first" >/dev/null
mv first prefix
cmake -S prefix/share/doc/kgen/examples -B examples -G Ninja -DCMAKE_PREFIX_PATH="$work/prefix" >/dev/null
cmake --build examples >/dev/null
runs_tuned prefix examples/gemm

echo "the library's soname and symbols, and its header as C89 and C++"
library=$(find prefix -name libkgen-client.so)
[[ $(objdump -p "$library") =~ SONAME\ +libkgen-client\.so\.[0-9]+ ]]
diff <(nm -D --defined-only "$library" | awk '$2 != "A" { sub(/@.*/, "", $3); print $3 }' | sort) \
    <(cc -E -P prefix/include/kgen/kgen.h | grep -oE '\bkgen_[a-z_]+\(' | tr -d '(' | sort -u)
[[ ! $(nm -D --undefined-only "$library") =~ \ (exit|abort|__assert_fail|printf|puts|perror|stdout|stderr|signal|sigaction)@ ]]
cc -std=c89 -pedantic -Wall -Werror -fsyntax-only prefix/include/kgen/kgen.h
c++ -x c++ -std=c++11 -pedantic -Wall -Werror -fsyntax-only prefix/include/kgen/kgen.h

echo "man pages"
grep -qF -- '\-\-idle\-exit' prefix/share/man/man1/kgend.1
grep -qF -- '\-\-dry\-run' prefix/share/man/man1/kgen-tune.1
grep -q kgen_launch prefix/share/man/man3/kgen.3

echo "the Debian package, and pkg-config"
cpack --config "$build/CPackConfig.cmake" -B package >/dev/null
[[ $(dpkg-deb --field package/kgen_*.deb Depends) == *libpthreadpool0* ]]
dpkg-deb --extract package/kgen_*.deb root
ls root/usr/lib/systemd/{system,user}/kgend.{service,socket} root/usr/lib/sysusers.d/kgen.conf >/dev/null
PKG_CONFIG_PATH=$(dirname "$(find "$work/root" -name kgen.pc)")
export PKG_CONFIG_PATH
read -ra options <<<"$(pkg-config --cflags --libs kgen)"
cc root/usr/share/doc/kgen/examples/gemm.c "${options[@]}" \
    -Wl,-rpath,"$(pkg-config --variable=libdir kgen)" -o gemm
runs_tuned root/usr ./gemm
