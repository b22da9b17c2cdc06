// Lastseen finds where a web server's clients were last seen. It keeps each client's last path
// in a table, regroups that by path, and prints the ten paths with the most clients.
//
//	lastseen [FILE]
//
// FILE is in Common Log Format, and "-" is standard input. Without one it reads a
// generated sample. A client's last request is its last line, whatever the times say.
package main

import (
	"context"
	"flag"
	"fmt"
	"os"

	"github.com/goka/goka/codec"
	"github.com/goka/goka/demo"
	"github.com/goka/goka/demo/accesslog"
	"github.com/goka/goka/flow"
)

func pipeline() (*flow.App, *flow.Table[int64]) {
	app := flow.NewApp("lastseen")
	paths := flow.Map(flow.From(app, accesslog.Requests), func(_ string, r accesslog.Request) string { return r.Section }, codec.String())
	return app, flow.Regroup("clients", paths.ToTable("last-path"),
		func(_, path string) string { return path },
		func(clients int64, _ string) int64 { return clients + 1 },
		func(clients int64, _ string) int64 { return clients - 1 }, codec.Int64())
}

func run(ctx context.Context, c *demo.Cluster) error {
	log, err := accesslog.Lines(flag.Args())
	if err != nil {
		return err
	}
	if err := accesslog.Send(ctx, c, log); err != nil {
		return err
	}
	app, clients := pipeline()
	if err := c.RunApp(ctx, app); err != nil {
		return err
	}
	_, err = demo.PrintTop(ctx, c, clients.Topic())
	return err
}

func main() {
	flag.Usage = func() {
		fmt.Fprintln(os.Stderr, `usage: lastseen [FILE]
Prints the ten paths that were the last of the most clients. FILE is in Common Log Format, and "-" is standard input.`)
	}
	flag.Parse()
	if err := demo.Run(nil, run); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}
