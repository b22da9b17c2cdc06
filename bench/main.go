//go:build unix

// Bench measures the library against its peers on the same broker and input.
//
//	go run ./bench [flags] [SCENARIO...]
//
// Each contender runs in a process of its own, in turn, and its result is checked.
// Rates leave start-up out: they run from the first message to the last, and for
// a stream processor on to the commit of the last.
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
	flag.Parse()
	wanted, err := regexp.Compile(*only)
	if err != nil || *runs < 1 {
		return errors.Join(err, errors.New("want a valid -only, and at least one run"))
	}
	names := flag.Args()
	if len(names) == 0 {
		for _, s := range scenarios {
			names = append(names, s.name)
		}
	}
	// Kafka Streams is measured on Apache Kafka only, which is what it is made for.
	_, noJava := exec.LookPath("mvn")
	withPeer := *brokers != "" && noJava == nil
	if !withPeer {
		fmt.Print("Kafka Streams is left out: it needs Java, Maven and -brokers.\n\n")
	}
	c, err := connect(*brokers)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, c.close()) }()
	for _, name := range names {
		switch i := slices.IndexFunc(scenarios, func(s scenario) bool { return s.name == name }); {
		case name == "service":
			err = service(ctx, c)
		case name == "handover":
			err = handover(ctx, c, 1e6, *runs)
		case i < 0:
			err = errors.New("there is no such scenario")
		default:
			s := scenarios[i]
			s.contenders = slices.DeleteFunc(besideBuild(*beside, s.contenders), func(c contender) bool {
				return !wanted.MatchString(c.name) || c.peerTask != "" && !withPeer
			})
			err = c.compare(ctx, s, *runs)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
	}
	return nil
}

func (c *cluster) compare(ctx context.Context, s scenario, runs int) error {
	if len(s.contenders) == 0 {
		return nil
	}
	if s.play == nil {
		s.play = (*cluster).playBacklog
	}
	results, err := s.play(c, ctx, s, runs)
	if err != nil {
		return err
	}
	err, c.topics = c.delete(ctx, c.topics...), nil
	return errors.Join(err, report(s, results))
}
