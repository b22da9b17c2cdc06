#!/usr/bin/env bash
# Holds the exported API to the baseline in api/.
#
#   scripts/api.sh check    fails on a break, or on an addition that is not in api/next.txt
#   scripts/api.sh next     lists the additions there, but never a break
#   scripts/api.sh record   takes them into the baseline, for a release
set -euo pipefail
cd "$(dirname "$0")/.."

version=v0.0.0-20261121134650-e1094eeca1b5
tools=${XDG_CACHE_HOME:-$HOME/.cache}/goka/apidiff-$version
[ -x "$tools/apidiff" ] || GOBIN=$tools go install "golang.org/x/exp/cmd/apidiff@$version"

packages=$(go list -f '{{if and (ne .Name "main") .GoFiles}}{{.ImportPath}}{{end}}' ./... | grep -v /internal/)

# The baseline of goka/codec/java is api/goka.codec.java.export.
baseline() {
	local name=${1#*/*/}
	echo "api/${name//\//.}.export"
}

# compare prints the changes of each package that has a baseline, whose first line names it.
compare() {
	for file in api/*.export; do
		[ -e "$file" ] || continue
		package=$(head -n 1 "$file")
		{ "$tools/apidiff" "$@" "$file" "$package" 2>&1 || true; } | sed "s|^|$package: |"
	done
}

refuse() {
	[ -z "$2" ] || {
		printf '%s\n%s\n' "$1" "$2" >&2
		exit 1
	}
}

additions() {
	compare | uniq
	for package in $packages; do [ -e "$(baseline "$package")" ] || echo "$package: new"; done
}

refuse "These changes would break programs:" "$(compare -incompatible)"

case ${1:-} in
check)
	refuse "The API differs from api/. Run 'scripts/api.sh next' if that is meant." "$(additions | diff api/next.txt - || true)"
	;;
next)
	additions >api/next.txt
	;;
record)
	for package in $packages; do
		GOFLAGS="$(go env GOFLAGS) -trimpath" "$tools/apidiff" -w "$(baseline "$package")" "$package"
	done
	: >api/next.txt
	;;
*)
	echo "usage: scripts/api.sh check|next|record" >&2
	exit 2
	;;
esac
