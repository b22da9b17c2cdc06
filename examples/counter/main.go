// Counter counts messages per key.
//
//	counter [flags] [FILE]
//
// Given a FILE ("-" is standard input), it keys each line by its first field,
// prints the ten highest counts and exits. Without -brokers it starts a broker
// of its own, and without a FILE too it counts a generated sample.
//
// With -brokers and no FILE it is a service that runs until it is stopped.
// With -http it serves /metrics, /healthz, /readyz, and the inspector at /.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"net"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/goka/goka"
	"github.com/goka/goka/codec"
)

type settings struct {
	brokers              []string
	input, group, output string
	dir                  string
	exactlyOnce          bool
	client               []goka.Option // for every connection to the brokers
	listener             net.Listener  // nil without -http
}

func (s settings) table() string { return s.group + "-table" }

// graph is the whole job: add one to the key's count, and pass the record on.
func graph(s settings) *goka.Graph[int64] {
	input := goka.NewStream(s.input, codec.Bytes())
	output := goka.NewStream(s.output, codec.Bytes())
	counts := goka.NewTable(s.table(), codec.Int64())

	count := func(ctx *goka.Context[int64]) error {
		ctx.SetValue(ctx.Value() + 1) // the value of a new key is 0
		if s.output != "" {
			ctx.Forward(output)
		}
		return nil
	}
	onValue := func(ctx *goka.Context[int64], _ []byte) error { return count(ctx) }

	g := goka.Define(s.group, counts).Input(goka.On(input, onValue).OnNull(count))
	if s.output != "" {
		g.Output(output)
	}
	return g
}

// serve runs the job until ctx ends, and then drains and commits.
func serve(ctx context.Context, s settings) error {
	options := append([]goka.Option{}, s.client...)
	if s.dir != "" {
		options = append(options, goka.WithStateDir(s.dir))
	}
	if s.exactlyOnce {
		options = append(options, goka.WithExactlyOnce())
	}
	processor, err := goka.NewProcessor(s.brokers, graph(s), options...)
	if err != nil {
		return err
	}
	if s.listener != nil {
		return runWithHTTP(ctx, processor, s.listener)
	}
	return processor.Run(ctx)
}

func run() error {
	var s settings
	flag.Func("brokers", "comma-separated `addresses` (default: an embedded broker)", func(list string) error {
		s.brokers = strings.Split(list, ",")
		return nil
	})
	flag.StringVar(&s.input, "input", "clicks", "the `topic` to count")
	flag.StringVar(&s.group, "group", "counter", "the consumer group; counts go to the topic `name`-table")
	flag.StringVar(&s.output, "output", "", "forward each record to this `topic`")
	flag.StringVar(&s.dir, "dir", "", "the `directory` for local state (default: under the temporary directory)")
	flag.BoolVar(&s.exactlyOnce, "exactly-once", false, "commit counts, outputs and offsets in transactions")
	flag.Func("X", "a librdkafka property, as `name=value`; may be repeated", func(property string) error {
		name, value, ok := strings.Cut(property, "=")
		if !ok {
			return errors.New("want name=value")
		}
		s.client = append(s.client, goka.WithProperty(name, value))
		return nil
	})
	address := flag.String("http", "", "serve /metrics, /healthz, /readyz and the inspector at this `address`, such as localhost:8080")
	flag.Parse()

	if *address != "" {
		var err error
		if s.listener, err = net.Listen("tcp", *address); err != nil {
			return fmt.Errorf("-http: %w", err)
		}
		fmt.Fprintf(os.Stderr, "counter: serving http://%s\n", s.listener.Addr())
	}

	if flag.NArg() > 0 || s.brokers == nil {
		return countFile(s, flag.Args())
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal kills
	return serve(ctx, s)
}

func main() {
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "counter:", err)
		os.Exit(1)
	}
}
