#!/bin/bash
# demo.sh DIR: grows and shrinks the heat solver, then checks its result against plain MPI at a fixed size.
# DIR holds the built examples, and `ductile` must be on PATH. `make demo` sees to both.
set -euo pipefail

[[ $# == 1 && -x $1/heat ]] || { echo "usage: ${0##*/} DIR, where DIR holds the built examples" >&2; exit 2; }
PATH=$(realpath "$1"):$PATH
work=$(mktemp -d)
export DUCTILE_HOME=${DUCTILE_HOME:-$work/home}
cd "$work"

clean_up() {
    local job
    for job in $(jobs -pr); do kill "$job"; done
    wait
    rm -rf "$work"
}
trap clean_up EXIT

show() { printf '\n$ %s\n' "$*"; }

# `ductile run` prints a line for each resize, so the same line from `ductile resize` is not shown.
resize() {
    sleep 1 # Time to compute at this size, and to read.
    show ductile resize heat "$1"
    ductile resize heat "$1" >/dev/null
    ductile status heat
}

start=(ductile run --name heat -n 4 --hosts localhost:8 heat 256 1000000000)
show "${start[@]}" '&'
"${start[@]}" >resized &
job=$!
until ductile events heat --json 2>/dev/null | grep '"epoch_started"' >/dev/null; do
    kill -0 "$job" 2>/dev/null || { echo "the job ended before it began to compute" >&2; exit 1; }
    ((SECONDS < 120)) || { echo "the job did not begin to compute within 120 s" >&2; exit 1; }
    sleep 0.1
done
ductile status heat

resize 8
resize 2

show touch STOP
touch STOP
wait "$job"
rm STOP
cat resized

read -r _ steps _ <resized
show plain_heat 256 "$steps"
plain_heat 256 "$steps" | tee fixed
cmp -s resized fixed || { echo "The results DIFFER." >&2; exit 1; }
printf '\nThe job ran on 4, 8 and 2 ranks. Its result is bit for bit that of plain MPI on one.\n'
