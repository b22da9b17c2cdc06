#!/usr/bin/env bash
# Runs the fault harness on a group that an earlier release has started.
#
#   scripts/upgrade.sh COMMIT [FLAGS OF THE HARNESS]
set -euo pipefail
cd "$(dirname "$0")/.."

earlier=$(mktemp -d)
trap 'rm -rf "$earlier"' EXIT

# Today's workloads are built on that commit's library.
git archive "${1:?name a commit}" | tar -x -C "$earlier"
rm -r "$earlier/internal/chaos"
for package in internal/{chaos,standin,wait}; do
	[ -e "$earlier/$package" ] || cp -r "$package" "$earlier/internal"
done
[ -e "$earlier/flow/ordered.go" ] || rm "$earlier/internal/chaos/operators.go"
# Where at-least-once is the default, it has no option.
grep -q 'func WithAtLeastOnce' "$earlier/options.go" || echo 'func WithAtLeastOnce() Option { return Option{} }' >>"$earlier/options.go"
go build -C "$earlier" -o chaos ./internal/chaos

go run ./internal/chaos -workload transfers -from "$earlier/chaos" "${@:2}"
