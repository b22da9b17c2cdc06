package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"runtime/pprof"
	"slices"
	"strconv"
	"time"
)

const (
	jobVariable = "GOKA_BENCH_JOB"

	// profileVariable names a file for the CPU profile of the last contender that runs.
	profileVariable = "GOKA_BENCH_PROFILE"

	jobTimeout = 10 * time.Minute
)

// A job is one run of one contender.
type job struct {
	workload
	Contender    string
	Group, Table string
	Output       string // empty if it emits nothing
	ExactlyOnce  bool
	Dir          string
}

type result struct {
	Messages   int
	Seconds    float64
	CPUSeconds float64
	PeakMB     float64
}

func (r result) rate() float64 { return float64(r.Messages) / r.Seconds }

// measure runs a contender in a new process, and checks what it did.
func (c *cluster) measure(ctx context.Context, who contender, w workload) (r result, err error) {
	ctx, cancel := context.WithTimeout(ctx, jobTimeout)
	defer cancel()
	j := job{workload: w, Contender: who.name, Group: c.name(), Table: c.name(), ExactlyOnce: who.exactlyOnce}
	if who.emits {
		j.Output = c.name()
		if _, err := c.admin.CreateTopic(ctx, int32(w.Partitions), -1, nil, j.Output); err != nil {
			return r, err
		}
	}
	if j.Dir, err = os.MkdirTemp("", "goka-bench-"); err != nil {
		return r, err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(j.Dir)) }()
	encoded, err := json.Marshal(j)
	if err != nil {
		return r, err
	}
	self, err := os.Executable()
	if err != nil {
		return r, err
	}
	child := exec.CommandContext(ctx, self)
	child.Env, child.Stderr = append(os.Environ(), jobVariable+"="+string(encoded)), os.Stderr
	output, err := child.Output()
	if err == nil {
		err = json.Unmarshal(output, &r)
	}
	if err == nil && who.counts {
		err = c.checkCounts(ctx, w, j.Table)
	}
	if err == nil && who.emits {
		err = c.checkOutput(ctx, w, j.Output)
	}
	if err == nil {
		r.CPUSeconds = (child.ProcessState.UserTime() + child.ProcessState.SystemTime()).Seconds()
	}
	return r, err
}

// serveJob is the child's side of measure.
func serveJob(ctx context.Context, encoded string) error {
	var j job
	if err := json.Unmarshal([]byte(encoded), &j); err != nil {
		return err
	}
	if path := os.Getenv(profileVariable); path != "" {
		file, err := os.Create(path)
		if err == nil {
			err = pprof.StartCPUProfile(file)
		}
		if err != nil {
			return err
		}
		defer pprof.StopCPUProfile()
	}
	who := contenders[slices.IndexFunc(contenders, func(c contender) bool { return c.name == j.Contender })]
	took, err := who.run(ctx, j)
	if err != nil {
		return fmt.Errorf("%s: %w", who.name, err)
	}
	return json.NewEncoder(os.Stdout).Encode(result{Messages: j.Messages, Seconds: took.Seconds(), PeakMB: peakMB()})
}

// peakMB is zero on systems other than Linux. The rusage of a child will not
// do, since it starts from the size of its parent, which holds the broker.
func peakMB() float64 {
	status, _ := os.ReadFile("/proc/self/status")
	found := regexp.MustCompile(`VmHWM:\s*(\d+) kB`).FindSubmatch(status)
	if found == nil {
		return 0
	}
	kilobytes, _ := strconv.ParseFloat(string(found[1]), 64)
	return kilobytes * 1024 / 1e6
}
