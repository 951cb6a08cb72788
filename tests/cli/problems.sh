# Options, `problems`, and how shards are split.
# shellcheck shell=bash source=tests/cli/common.sh
source "$(dirname "$0")/common.sh"

exits 0 kgen-tune --help
mapfile -t commands < <(sed -n 's/^  \([a-z]*\)  .*/\1/p' out)
((${#commands[@]} > 10)) || fail "the overview lists only ${commands[*]}"
for command in "${commands[@]}"; do
    exits 0 kgen-tune "$command" --help
    holds out "Usage: kgen-tune $command"
done
exits 2 kgen-tune tune
holds err 'no command "tune"'
exits 2 kgen-tune run
for option in --budget=0 --budget=nan --threads=1.5 --shard=2/2 --shard=1 --db= --dry-run; do
    exits 2 kgen-tune run "$option" -
    holds err "${option%=*}"
done

# What it prints reads back in, with counts too.
exits 0 kgen-tune problems "$root"/tests/workload/seeds/*
mv out all
exits 0 kgen-tune --db unused.db problems - <all
cmp all out
printf '%s\n' '8x8:8x8_n"a*1000"' '64x64:64x64' '4x4:4x4' '4x4:4x4' >counted
kgen-tune problems --counts counted | exits 0 kgen-tune problems --counts -
is 'map([.count, .problem.m]) == [[1000, 8], [1, 64], [2, 4]]'

# A bad line or file is named, and costs nothing else.
printf '%s\n' 'a title' '8x8:9x8' '5x6:6x7' >mixed
exits 1 kgen-tune problems missing mixed
holds err 'cannot open missing'
holds err '^mixed:2: K is 8'
is 'map(.m) == [5]'
exits 1 sh -c 'kgen-tune problems counted >/dev/full'

echo 'convfp16 -n 1 -c 4 -H 8 -W 8 -k 4 -y 1 -x 1 -F 1' >bare
exits 0 kgen-tune problems --dialect rocmlir bare
is 'length == 2'
exits 0 kgen-tune problems bare
is 'length == 1'

# Shards cover every problem once, in equal numbers and like costs, whatever the order of lines.
for size in {1..30}; do gemm $((size * 64)) 1024 1024; done >many
for shard in 0 1 2 3; do
    kgen-tune problems --shard $shard/4 many >"shard$shard"
    tac many | kgen-tune problems --shard $shard/4 - | cmp - "shard$shard"
    is '(length | . == 7 or . == 8) and (map(.m) | add | . > 7100 and . < 7800)' "shard$shard"
done
sort shard? | cmp - <(sort many)
