//go:build unix

// Chaos runs groups of real processes under seeded faults, and checks that no
// update or output is lost or repeated.
//
//	go run ./internal/chaos -faults 20            # on kfake
//	go run ./internal/chaos -faults 200 -apache   # on three Apache Kafka nodes
//
// The seed fixes the kinds, targets and lengths of the faults, but not how the
// operating system interleaves them with the work.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/goka/goka/internal/wait"
)

type settings struct {
	seed            uint64
	faults          int
	workload        string
	modes           []string
	kinds           []fault
	apache, static  bool
	uneven          bool
	session         time.Duration
	properties      []string
	program         string // runs the instances
	from, upgradeBy string // the program that does so first, and how it is replaced
	dir             string
}

const (
	defaultMode     = "default"
	exactlyOnceMode = "exactly-once"
	atLeastOnceMode = "at-least-once"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "chaos:", err)
		os.Exit(1)
	}
}

func parseFlags() (s settings, err error) {
	flag.Uint64Var(&s.seed, "seed", 1, "chooses the faults")
	flag.IntVar(&s.faults, "faults", 20, "how many must fire in each mode while work remains")
	modes := flag.String("modes", defaultMode+","+exactlyOnceMode, "one group runs in each of these, side by side; there is also "+atLeastOnceMode)
	flag.StringVar(&s.workload, "workload", "count", "count, timers, windows, transfers, collections, pipeline, operators or batches")
	only := flag.String("only", "", "use only the faults whose name holds this `text`")
	flag.BoolVar(&s.apache, "apache", false, "run on Apache Kafka; needs Java and Maven, and the repository's root as the directory")
	flag.BoolVar(&s.static, "static", false, "use static membership")
	flag.BoolVar(&s.uneven, "uneven", false, "give an app's stages different partition counts")
	flag.DurationVar(&s.session, "session", 6*time.Second, "the group's session timeout; freezes last longer")
	flag.Func("X", "a librdkafka property of the instances, as `name=value`; may be repeated", func(p string) error {
		s.properties = append(s.properties, p)
		return nil
	})
	flag.StringVar(&s.program, "program", "", "another build of this program, to run the instances")
	flag.StringVar(&s.from, "from", "", "a build of this program on an earlier release, which runs first")
	flag.StringVar(&s.upgradeBy, "upgrade", "stop", "how that is replaced: stop, kill, or rolling, which kills one at a time")
	flag.Parse()

	if !s.apache {
		// kfake's classic groups can hang for good when a member dies during a join.
		s.properties = append(s.properties, "group.protocol=consumer")
	}
	if _, known := workloads[s.workload]; !known {
		return s, fmt.Errorf("unknown workload %q", s.workload)
	}
	if s.uneven && !workloads[s.workload].isApp {
		return s, fmt.Errorf("-uneven needs an app, and workload %s is none", s.workload)
	}
	if _, known := upgrades[s.upgradeBy]; !known {
		return s, fmt.Errorf("unknown way to upgrade %q", s.upgradeBy)
	}
	s.modes = slices.Compact(strings.Split(*modes, ","))
	if workloads[s.workload].isApp {
		s.modes = []string{exactlyOnceMode}
	}
	for _, mode := range s.modes {
		if _, known := modeOptions[mode]; !known {
			return s, fmt.Errorf("unknown mode %q", mode)
		}
	}
	if s.kinds = slices.DeleteFunc(slices.Clone(faults), func(f fault) bool { return !strings.Contains(f.name, *only) }); len(s.kinds) == 0 {
		return s, fmt.Errorf("no fault's name holds %q", *only)
	}
	if s.program == "" {
		s.program, err = os.Executable()
	}
	return s, err
}

func run(ctx context.Context) (err error) {
	if encoded := os.Getenv(instanceVariable); encoded != "" {
		return serve(ctx, encoded)
	}
	s, err := parseFlags()
	if err != nil {
		return err
	}
	if s.dir, err = os.MkdirTemp("", "goka-chaos-"); err != nil {
		return err
	}
	defer func() {
		if err != nil {
			err = fmt.Errorf("%w\nseed %d; the logs are in %s", err, s.seed, s.dir)
		} else {
			err = os.RemoveAll(s.dir)
		}
	}()
	c, err := startCluster(ctx, s)
	defer c.close()
	if err != nil {
		return err
	}
	results := make([]error, len(s.modes))
	var groups sync.WaitGroup
	for i, mode := range s.modes {
		groups.Go(func() {
			if err := runGroup(ctx, s, c, mode, uint64(i)); err != nil {
				results[i] = fmt.Errorf("%s mode: %w", mode, err)
				fmt.Fprintln(os.Stderr, results[i]) // the other mode may run on for long
			}
		})
	}
	groups.Wait()
	return errors.Join(results...)
}

// await polls until a condition holds.
func await(ctx context.Context, limit time.Duration, what string, holds func() bool) error {
	for deadline := time.Now().Add(limit); !holds(); sleep(ctx, 50*time.Millisecond) {
		if ctx.Err() != nil {
			return fmt.Errorf("while waiting until %s: %w", what, context.Cause(ctx))
		}
		if time.Now().After(deadline) {
			return fmt.Errorf("gave up after %s of waiting until %s", limit, what)
		}
	}
	return nil
}

// sleep is for callers that find out later whether ctx has ended.
func sleep(ctx context.Context, d time.Duration) { _ = wait.Sleep(ctx, d) }
