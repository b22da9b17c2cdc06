// Goka is the operator's tool for groups and tables of the goka library.
//
//	goka describe GROUP
//	goka dump TABLE [KEY]
//	goka reset -to earliest|latest|TIME [-input TOPIC]... [-empty-table TABLE|-empty-app] [-execute] GROUP
//	goka repartition -partitions N [-partitioner NAME] [-execute] GROUP
//
// Every command takes -brokers, -X, -properties, -env and -token-command. The manual is docs/tool.md.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"syscall"
	"text/tabwriter"
	"time"

	"github.com/goka/goka/internal/record"
)

const usage = `Usage:
  goka describe GROUP
        show a group's members, offsets, lag, and table or stages
  goka dump TABLE [KEY]
        print a table, or one key, as JSON lines
  goka reset -to earliest|latest|TIME [-input TOPIC]... [-empty-table TABLE|-empty-app] [-execute] GROUP
        move a stopped group's offsets, and perhaps empty its table, or all stages of an app
  goka repartition -partitions N [-partitioner NAME] [-execute] GROUP
        move a stopped group to more partitions

Every command takes -brokers, -X, -properties, -env and -token-command.
"goka COMMAND -h" lists the flags.
`

// A command is one of the tool's verbs.
type command interface {
	declare(*flag.FlagSet)
	// accept checks the command line, and returns the group that it names, if any.
	accept(args []string) (group string, err error)
	run(context.Context, *cluster) error
}

// A usageError is a mistake in the command line.
type usageError struct{ error }

func run(ctx context.Context, args []string, out console) error {
	if len(args) == 0 {
		return usageError{errors.New("no command is given")}
	}
	var cmd command
	switch args[0] {
	case "describe":
		cmd = new(describe)
	case "dump":
		cmd = new(dump)
	case "reset":
		cmd = new(reset)
	case "repartition":
		cmd = new(repartition)
	case "help", "-h", "-help", "--help":
		out.printf("%s", usage)
		return nil
	default:
		return usageError{fmt.Errorf("there is no command %q", args[0])}
	}

	flags := flag.NewFlagSet(args[0], flag.ContinueOnError)
	flags.SetOutput(io.Discard)
	var brokers connection
	brokers.declare(flags, out.progress)
	cmd.declare(flags)
	rest, err := parse(flags, args[1:])
	if errors.Is(err, flag.ErrHelp) {
		out.printf("Flags of goka %s:\n", args[0])
		flags.SetOutput(out.results)
		flags.PrintDefaults()
		return nil
	}
	if err != nil {
		return usageError{err}
	}
	group, err := cmd.accept(rest)
	if err != nil {
		return usageError{err}
	}
	cfg, err := brokers.config()
	if err != nil {
		return usageError{err}
	}
	return connect(ctx, cfg, group, out, cmd.run)
}

// parse takes flags after arguments too, so that -execute can be added at the end of a line.
func parse(flags *flag.FlagSet, args []string) (rest []string, err error) {
	for {
		if err := flags.Parse(args); err != nil {
			return nil, err
		}
		if used := len(args) - flags.NArg(); flags.NArg() == 0 || used > 0 && args[used-1] == "--" {
			return append(rest, flags.Args()...), nil
		}
		rest, args = append(rest, flags.Arg(0)), flags.Args()[1:]
	}
}

func oneGroup(args []string) (string, error) {
	if len(args) != 1 || args[0] == "" {
		return "", fmt.Errorf("want one GROUP, but got %q", args)
	}
	return args[0], nil
}

func main() {
	ctx := untilSignal()
	err := run(ctx, os.Args[1:], console{results: interruptible{ctx, os.Stdout}, progress: os.Stderr})
	if _, misused := errors.AsType[usageError](err); misused {
		fmt.Fprintf(os.Stderr, "goka: %v\n\n%s", err, usage)
		os.Exit(2)
	}
	if err != nil && !errors.Is(err, syscall.EPIPE) {
		fmt.Fprintln(os.Stderr, "goka:", err)
		os.Exit(1)
	}
}

// A console is where a command reports.
type console struct {
	results, progress io.Writer

	// crash lets a test end a command at a milestone.
	crash func(milestone string) error
}

func (c console) printf(format string, args ...any) { _, _ = fmt.Fprintf(c.results, format, args...) }

// columns aligns the tab-separated lines that fill prints.
func (c console) columns(fill func(console)) {
	aligned := tabwriter.NewWriter(c.results, 0, 0, 2, ' ', 0)
	fill(console{results: aligned})
	_ = aligned.Flush()
}

// reached reports a change that is now in Kafka.
func (c console) reached(milestone string) error {
	_, _ = fmt.Fprintln(c.progress, milestone)
	if c.crash != nil {
		return c.crash(milestone)
	}
	return nil
}

// meter returns a function that shows how far long work has come, every two seconds.
func (c console) meter(what string, total int64) func(done int64) {
	shown := time.Now()
	return func(done int64) {
		if time.Since(shown) >= 2*time.Second {
			shown = time.Now()
			_, _ = fmt.Fprintf(c.progress, "%s: %d of %d\n", what, done, total)
		}
	}
}

// planned ends a plan, and reports whether to carry it out.
func (c console) planned(execute bool) bool {
	if !execute {
		c.printf("\nNothing was changed. Add -execute to carry this out.\n")
	}
	return execute
}

// timeText returns "" for no time.
func timeText(ms int64) string {
	if ms == 0 {
		return ""
	}
	return record.Time(ms).UTC().Format("2006-01-02T15:04:05.000Z")
}
