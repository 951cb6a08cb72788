# `run` on the CPU, and the commands that work on its results.
# shellcheck shell=bash source=tests/cli/common.sh
source "$(dirname "$0")/common.sh"

{
    gemm 8 16 8
    gemm 96 96 96
    echo '{"op":"transpose","dtype":"f32","shape":[40,24],"perm":[1,0]}'
} >work
exits 0 kgen-tune run --device cpu --budget 1.5 --json work
is 'map(.problem.m) == [96, null, 8] and all(.evaluations > 0 and .time_us > 0 and .config.kernel)'
mv out first
exits 0 kgen-tune --device cpu run --json work
is 'all(.evaluations == 0)'
cmp <(jq .config first) <(jq .config out)

# One problem that cannot run does not stop the rest.
{ gemm 4000000 4000000 4000000 && cat work; } >with_huge
exits 1 kgen-tune run --device cpu --budget 1 with_huge
holds err '4000000x4000000x4000000.* memory'
holds out 'gemm f32 96x96x96 nn +[0-9.]+ .s +[0-9.]+ '
holds out '3 already stored'

# An interrupt keeps what is done.
{ gemm 96 96 96 && gemm 64 64 64; } >longer
kgen-tune run --device cpu --budget 600 --json longer >so_far 2>err &
eventually test -s so_far
kill -TERM $!
status=0
wait $! || status=$?
((status == 130 || status == 0)) || fail "status $status after an interrupt"
exits 0 kgen-tune run --device cpu --budget 1 --json longer
is 'length == 2 and .[0].evaluations == 0'
exits 0 kgen-tune remove --problem "$(gemm 64 64 64)"
holds out '^1 removed'

exits 0 kgen-tune list --json --op gemm
is 'map(.problem.m) | sort == [8, 96]'
exits 1 kgen-tune list --db mistyped.db
[[ ! -e mistyped.db ]] || fail "list made a database"

KGEN_THREADS=many exits 1 kgen-tune devices
holds err KGEN_THREADS

echo '{"op":"gemm","dtype":"f32","m":5,"n":6,"k":7,"name":"labelled"}' >named
KGEN_LOCK_DIR=$PWD/new/locks exits 0 kgen-tune run --device cpu --db damaged.db --budget 0.5 named
holds out '(labelled)'
compgen -G 'new/locks/*.lock' >/dev/null || fail "no lock was taken"
# A backup must not take what is left of a damaged file for the whole.
dd if=/dev/zero of=damaged.db bs=16 count=1 conv=notrunc status=none
exits 1 kgen-tune export --db damaged.db
holds err 'may be missing'

kgen-tune export >exported
exits 0 kgen-tune import --db other.db --dry-run --json exported
is '.[0].added == 3'
exits 0 env KGEN_DB=other.db kgen-tune list
exits 1 test -e other.db
exits 0 kgen-tune import --db other.db --op transpose exported
holds out ' 1 added'
exits 0 kgen-tune import --db other.db - <exported
kgen-tune export --db other.db | cmp - exported
exits 0 kgen-tune run --device cpu --db other.db --json work
is 'all(.evaluations == 0)'
exits 1 kgen-tune remove --db other.db
exits 0 kgen-tune remove --db other.db --all --dry-run --json
is '.[0].removed == 3'

jq -c '.provisional = true | .time_us = 0' exported | exits 0 kgen-tune import --db rebuilt.db -
exits 0 kgen-tune list --db rebuilt.db
holds out 'to be retuned'
lacks out busy

# Imported text stays text in the report, which needs no other file.
jq -c '.device |= . + " <img src=x>"' exported | exits 0 kgen-tune import -
exits 1 kgen-tune report --db other.db --out ./other.db
kgen-tune export --db other.db | cmp - exported
exits 0 kgen-tune report --out page.html
holds page.html 'Roofline plot'
holds page.html 'Search progress'
holds page.html 'gemm f32 96x96x96'
lacks page.html '<img|<script|http|nan|inf'

read -r _ isa threads _ < <(jq -sr '.[0].device' first)
exits 0 kgen-tune emit --target "$isa" --threads "${threads%t}" --out code --config "$(jq -sc '.[0].config' first)" --json - < <(gemm 96 96 96)
cmp <(jq -s '.[0].config' first) <(jq .config out)
[[ -s code/$(jq -r .source out) && -s code/$(jq -r .code out) ]] || fail "emit wrote no code"
exits 1 kgen-tune emit --out code --config "$(jq -sc '.[0].config | .typo = 1' first)" work
holds err 'unknown parameter "typo"'

exits 0 kgen-tune prepare --device cpu - < <(gemm 8 16 8)
exits 0 kgen-tune prepare --device cpu - < <(gemm 8 16 8)
holds out 'after 0 compiles'

# Sizes that share a source still get blocks of their own.
pointwise() {
    echo "{\"op\":\"conv\",\"dtype\":\"f32\",\"input\":[8,$1,28,28],\"filter\":[64,$1,1,1],\"layout\":\"nhwc\"}"
}
exits 0 kgen-tune prepare --device cpu --db blocks.db - < <(pointwise 16; pointwise 512)
(($(sqlite3 blocks.db "SELECT max(config ->> 'block_k') FROM generics") > 16)) || fail "one block for all sizes"
