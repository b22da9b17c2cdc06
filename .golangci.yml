version: "2"
run:
  timeout: 10m
linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errorlint
    - gocritic
    - makezero
    - misspell
    - nilerr
    - nolintlint
    - revive
    - unconvert
    - wastedassign
  settings:
    depguard:
      rules:
        # The layers of docs/architecture.md. Each rule keeps one out of those before it.
        # The compiler does that for the last two, since package goka imports all others.
        stores:
          files: ["!$test", "${config-path}/codec/**", "${config-path}/internal/{record,lossless,versioned,collections,wait,stats,eventtime}/**"]
          deny:
            - pkg: github.com/goka/goka/storage
            - pkg: github.com/goka/goka/internal/localstore
            - pkg: github.com/goka/goka/internal/state
        topologies:
          files: ["!$test", "${config-path}/{codec,storage}/**", "${config-path}/internal/{record,lossless,versioned,collections,wait,stats,eventtime,localstore,state}/**"]
          deny:
            - pkg: github.com/goka/goka/internal/frame
            - pkg: github.com/goka/goka/internal/topology
            - pkg: github.com/goka/goka/internal/config
            - pkg: github.com/goka/goka/internal/backoff
            - pkg: github.com/goka/goka/internal/oauth
        graphs:
          files: ["!$test", "${config-path}/{codec,storage}/**", "${config-path}/internal/{record,lossless,versioned,collections,wait,stats,eventtime,localstore,state,frame,topology,config,backoff,oauth}/**"]
          deny:
            - pkg: github.com/goka/goka/context
            - pkg: github.com/goka/goka/graph
        decisions:
          files: ["!$test", "${config-path}/{codec,storage,context,graph}/**", "${config-path}/internal/{record,lossless,versioned,collections,wait,stats,eventtime,localstore,state,frame,topology,config,backoff,oauth,handlers}/**"]
          deny:
            - pkg: github.com/goka/goka/internal/engine
        clients:
          files: ["!$test", "${config-path}/{codec,storage,context,graph}/**", "${config-path}/internal/{record,lossless,versioned,collections,wait,stats,eventtime,localstore,state,frame,topology,config,backoff,oauth,handlers,engine}/**"]
          deny:
            - pkg: github.com/goka/goka/internal/kafka
            - pkg: github.com/goka/goka/internal/replica
            - pkg: github.com/goka/goka/internal/processor
            - pkg: github.com/goka/goka/emitter
            - pkg: github.com/goka/goka/table
        windows are handlers, and know nothing of what runs them:
          files: ["!$test", "${config-path}/window/**"]
          deny:
            - pkg: github.com/goka/goka/internal/engine
            - pkg: github.com/goka/goka/internal/processor
            - pkg: github.com/goka/goka/internal/state
        # Each of these dependencies has its place in the library.
        librdkafka:
          files: ["$all", "!$test", "!${config-path}/{bench,examples}/**", "!${config-path}/internal/kafka/**"]
          deny:
            - pkg: github.com/confluentinc/confluent-kafka-go/v2/kafka
        pebble:
          files: ["$all", "!$test", "!${config-path}/{bench,examples}/**", "!${config-path}/storage/**"]
          deny:
            - pkg: github.com/cockroachdb/pebble
        prometheus:
          files: ["$all", "!$test", "!${config-path}/{bench,examples}/**", "!${config-path}/metrics/**"]
          deny:
            - pkg: github.com/prometheus
        go-json:
          files: ["$all", "!${config-path}/codec/*.go"]
          deny:
            - pkg: github.com/goccy/go-json
        franz-go:
          files: ["$all", "!$test", "!${config-path}/{bench,examples}/**", "!${config-path}/{demo,gokatest,internal/kafkatest,internal/standin,internal/chaos}/**"]
          deny:
            - pkg: github.com/twmb/franz-go
    misspell:
      mode: restricted
  exclusions:
    rules:
      # cgo writes "0 == 0" into calls that take a pointer.
      - path: internal/kafka/rdkafka/
        text: dupSubExpr
formatters:
  enable:
    - gofmt
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
