//go:build unix

// Bench measures the library against its peers on the same broker and input.
//
//	go run ./bench [flags] [SCENARIO...]
//
// Each contender runs in a process of its own, in turn, and its result is checked.
// Rates leave start-up out: they run from the first message to the last, and for
// a stream processor on to the commit of the last.
//
// The scenarios q1 to q20 are queries of Nexmark, and "nexmark" stands for all twelve.
// Their rates run until the last output is visible to read_committed.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"regexp"
	"slices"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := run(ctx)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context) (err error) {
	if job := os.Getenv(jobVariable); job != "" {
		return serveJob(ctx, job)
	}
	brokers := flag.String("brokers", "", "comma-separated `addresses` (default: kfake, in this process)")
	runs := flag.Int("runs", 5, "how often each contender runs")
	only := flag.String("only", "", "run only the contenders whose name matches this `expression`")
	beside := flag.String("beside", "", "also run goka's contenders in this `program`, another commit's build of the benchmark")
	chartFile := flag.String("chart", "", "draw goka's ratios to Flink in this SVG `file`")
	var events nexmarkEvents
	flag.IntVar(&events.count, "events", 2_000_000, "how many events Nexmark has")
	flag.IntVar(&events.partitions, "partitions", 8, "how many partitions Nexmark's topics have")
	flag.IntVar(&events.perSecond, "per-second", 10_000, "how many of Nexmark's events fall in a second of event time")
	flag.BoolVar(&events.keep, "keep", false, "leave Nexmark's events on the brokers and its answers in the user's cache, and use those that are there")
	flag.Parse()
	wanted, err := regexp.Compile(*only)
	if err != nil {
		return fmt.Errorf("-only: %w", err)
	}
	if min(*runs, events.count, events.partitions, events.perSecond) < 1 {
		return errors.New("-runs, -events, -partitions and -per-second must be positive")
	}
	names, err := expand(flag.Args())
	if err != nil {
		return err
	}
	// The peers are measured on Apache Kafka only, which is what they are made for.
	_, noJava := exec.LookPath("mvn")
	withPeer := *brokers != "" && noJava == nil
	if !withPeer {
		fmt.Print("Kafka Streams and Flink are left out: they need Java, Maven and -brokers.\n\n")
	}
	c, err := connect(*brokers)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, c.close()) }()
	c.events = events
	var ratios []ratio
	for _, name := range names {
		switch name {
		case "service":
			err = service(ctx, c)
		case "handover":
			err = handover(ctx, c, 1e6, *runs)
		default:
			s := scenarios[indexOf(name)]
			if s.query != nil {
				s.Messages, s.Partitions = events.count, events.partitions
			}
			s.contenders = slices.DeleteFunc(besideBuild(*beside, s.contenders), func(c contender) bool {
				return !wanted.MatchString(c.name) || c.peerTask != "" && !withPeer
			})
			var more []ratio
			more, err = c.compare(ctx, s, *runs)
			ratios = append(ratios, more...)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
	}
	err = summarize(os.Stdout, ratios)
	if *chartFile != "" {
		err = errors.Join(err, writeChart(*chartFile, ratios))
	}
	return err
}

func indexOf(name string) int {
	return slices.IndexFunc(scenarios, func(s scenario) bool { return s.name == name })
}

// expand returns the scenarios that the arguments stand for, so that a wrong name is refused before anything runs.
func expand(args []string) (names []string, err error) {
	if len(args) == 0 {
		for _, s := range scenarios {
			names = append(names, s.name)
		}
	}
	for _, arg := range args {
		switch {
		case arg == "nexmark":
			for _, s := range nexmarkScenarios() {
				names = append(names, s.name)
			}
		case arg == "service" || arg == "handover" || indexOf(arg) >= 0:
			names = append(names, arg)
		default:
			return nil, fmt.Errorf("there is no scenario %q", arg)
		}
	}
	return names, nil
}

// compare plays a scenario and reports it. It returns the ratios to Flink, if that took part.
func (c *cluster) compare(ctx context.Context, s scenario, runs int) ([]ratio, error) {
	if len(s.contenders) == 0 {
		return nil, nil
	}
	if s.play == nil {
		s.play = (*cluster).playBacklog
	}
	results, err := s.play(c, ctx, s, runs)
	if err != nil {
		return nil, err
	}
	err, c.topics = c.delete(ctx, c.topics...), nil
	return ratiosToFlink(s, results), errors.Join(err, report(s, results))
}
