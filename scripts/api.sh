#!/usr/bin/env bash
# Holds the exported API to the baseline in api/.
#
#   scripts/api.sh check    fails on a change that is not in api/next.txt
#   scripts/api.sh next     lists the changes there
#   scripts/api.sh record   takes them into the baseline, for a release
#
# Each of them refuses a break that CHANGELOG.md does not name under "Unreleased".
set -euo pipefail
cd "$(dirname "$0")/.."

version=v0.0.0-20261121134650-e1094eeca1b5
tools=${XDG_CACHE_HOME:-$HOME/.cache}/goka/apidiff-$version
[ -x "$tools/apidiff" ] || GOBIN=$tools go install "golang.org/x/exp/cmd/apidiff@$version"

packages=$(go list -f '{{if and (ne .Name "main") .GoFiles}}{{.ImportPath}}{{end}}' ./... | grep -vE '/(internal|integration|examples)(/|$)')

# The baseline of goka/codec/java is api/goka.codec.java.export.
baseline() {
	local name=${1#*/*/}
	echo "api/${name//\//.}.export"
}

# once drops the repeats of a generic type's method, which apidiff lists for each use of the type.
once() { sed -E 's|^(- \(?\*?\w+)\[[^:]*\]|\1|' | awk -F: '!seen[$1]++'; }

# compare prints the changes of each package that has a baseline, whose first line names it.
compare() {
	for file in api/*.export; do
		[ -e "$file" ] || continue
		package=$(head -n 1 "$file")
		if grep -qxF "$package" <<<"$packages"; then
			{ "$tools/apidiff" "$@" "$file" "$package" 2>&1 || true; } | once | sed "s|^|$package: |"
		else
			echo "$package: removed"
		fi
	done
}

refuse() {
	[ -z "$2" ] || {
		printf '%s\n%s\n' "$1" "$2" >&2
		exit 1
	}
}

changes() {
	compare
	for package in $packages; do [ -e "$(baseline "$package")" ] || echo "$package: new"; done
}

# unnamed_breaks looks for `graph.Graph.Use` if a line is ".../graph: - (*Graph).Use: removed", and for `graph` if the package is gone.
unnamed_breaks() {
	local unreleased name
	unreleased=$(sed -n '/^## Unreleased$/,/^## /p' CHANGELOG.md)
	compare -incompatible | while read -r line; do
		name=$(sed -E 's|^[^:]*/||; s|: - |.|; s|: .*||; s|[(*)]||g' <<<"$line" | cut -d, -f1)
		grep -qF "\`$name\`" <<<"$unreleased" || echo "$line (as \`$name\`)"
	done
}

refuse "These changes would break programs, and CHANGELOG.md does not name them:" "$(unnamed_breaks)"

case ${1:-} in
check)
	refuse "The API differs from api/. Run 'scripts/api.sh next' if that is meant." "$(changes | diff api/next.txt - || true)"
	;;
next)
	changes >api/next.txt
	;;
record)
	rm -f api/*.export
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
