#!/usr/bin/env bash
# Prints the user CPU time of compiling a user's package with default flags: one with a plain graph,
# and one with the first example of docs/pipelines.md. It fails if the second takes over three times as long.
set -euo pipefail
cd "$(dirname "$0")/.."
unset GOFLAGS GOGC
dir=$(mktemp -d _compile-time.XXXXXX) # the go command passes over it in ./...
trap 'rm -r "$dir"' EXIT

header() {
  printf 'package user\nimport (\n"context"\n'
  printf '"github.com/goka/goka%s"\n' "" "$@"
  echo ')'
}

{
  header /codec
  cat <<'GO'
type Click struct{ Page string }

func run(ctx context.Context, brokers []string) error {
	count := func(ctx *goka.Context[int64], _ Click) error {
		ctx.SetValue(ctx.Value() + 1)
		return nil
	}
	clicks, counts := goka.NewStream("clicks", codec.JSON[Click]()), goka.NewTable("counts", codec.Int64())
	p, err := goka.NewProcessor(brokers, goka.Define("count", counts).Input(goka.On(clicks, count)))
	if err != nil {
		return err
	}
	return p.Run(ctx)
}
GO
} >"$dir/graph.go"

{
  header /codec /flow
  awk '/^```go/ { inside = 1; next } /^```/ { exit } inside' docs/pipelines.md
} >"$dir/pipeline.go"

# The dependencies come from the build cache, so only the compiler's work on the one package is timed.
go list -export -deps -f '{{if .Export}}packagefile {{.ImportPath}}={{.Export}}{{end}}' . ./flow >"$dir/imports"
compiler=$(go tool -n compile)

# seconds prints the least of five runs.
seconds() {
  local TIMEFORMAT=%U
  for _ in 1 2 3 4 5; do
    { time "$compiler" -p user -complete -importcfg "$dir/imports" -o "$dir/user.a" "$dir/$1.go" >&3 2>&3; } 2>&1 || exit
  done | sort -n | sed -n 1p
} 3>&2

graph=$(seconds graph)
pipeline=$(seconds pipeline)
awk -v g="$graph" -v p="$pipeline" 'BEGIN { printf "graph %.2f s, pipeline %.2f s: %.1f times\n", g, p, p / g; exit p > 3 * g }'
