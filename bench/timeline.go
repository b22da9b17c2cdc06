//go:build unix

package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
)

// samplePeriod weighs the error in a run's end against the load of asking.
const samplePeriod = 40 * time.Millisecond

// A timeline tells afterwards when an output became visible, and how much CPU time had been used by then.
// It only asks for offsets, so its cost is the same however much a contender writes.
type timeline []sample

type sample struct {
	at             time.Time
	visible        map[int32]int64
	cpu, brokerCPU time.Duration
}

// record takes samples of a topic and of the process that writes it, until stop is called. That takes a last one.
func (t *timeline) record(ctx context.Context, c *cluster, topic string, pid int) (stop func() error) {
	broker := brokerPID(c.brokers)
	take := func() error {
		visible, err := visibleEnds(ctx, c.admin, topic)
		*t = append(*t, sample{time.Now(), visible, cpuTimeOf(pid), cpuTimeOf(broker)})
		return err
	}
	stopped, ended := make(chan struct{}), make(chan error)
	go func() {
		ticks := time.NewTicker(samplePeriod)
		defer ticks.Stop()
		for {
			select {
			case <-ticks.C:
				_ = take() // a new topic may lack a leader, and a sample without offsets is never chosen as the last
			case <-stopped:
				ended <- take()
				return
			}
		}
	}()
	return func() error {
		close(stopped)
		return <-ended
	}
}

// complete gives a result that has its first time the rest of its span. That ends when all below the ends was visible.
func (t timeline) complete(r *result, ends map[int32]int64) error {
	if len(ends) == 0 {
		return errors.New("the query has no output to time it by: give it more events")
	}
	first := slices.IndexFunc(t, func(s sample) bool { return s.at.After(r.First) })
	last := slices.IndexFunc(t, func(s sample) bool { return reaches(s.visible, ends) })
	if first < 0 || last < first {
		return errors.New("the last output did not come between the first input and the contender being stopped")
	}
	from, to := t[max(first-1, 0)], t[last]
	r.Last, r.CPU, r.BrokerCPU = to.at, to.cpu-from.cpu, to.brokerCPU-from.brokerCPU
	return nil
}

// cpuTimeOf is zero if there is no such process, and on systems other than Linux.
func cpuTimeOf(pid int) time.Duration {
	const tick, userField, systemField = 10 * time.Millisecond, 11, 12
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:])) // the name before them may have spaces
	if len(fields) <= systemField {
		return 0
	}
	user, _ := strconv.Atoi(fields[userField])
	system, _ := strconv.Atoi(fields[systemField])
	return time.Duration(user+system) * tick
}

// brokerPID is zero unless scripts/kafka.sh has started the broker.
func brokerPID(brokers []string) int {
	host, port, _ := net.SplitHostPort(brokers[0])
	cache, _ := os.UserCacheDir()
	text, _ := os.ReadFile(filepath.Join(cache, "goka", "kafka-"+port, "pid"))
	pid, _ := strconv.Atoi(strings.TrimSpace(string(text)))
	if host != "127.0.0.1" && host != "localhost" {
		return 0
	}
	return pid
}
