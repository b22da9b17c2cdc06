//go:build unix

package main

import (
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime/pprof"
	"slices"
	"strconv"
	"syscall"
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
	Scenario, Contender string
	Group, Table        string
	Output              string // empty if it emits nothing
	ExactlyOnce         bool
	Dir                 string
}

type result struct {
	Launched, First, Last time.Time
	CPUSeconds            float64
	PeakMB, DiskMB        float64
	Note                  string
}

// measure runs a contender in a new process, and checks what it did.
func (c *cluster) measure(ctx context.Context, s scenario, who contender) (r result, err error) {
	ctx, cancel := context.WithTimeout(ctx, jobTimeout)
	defer cancel()
	j := job{workload: s.workload, Scenario: s.name, Contender: who.name, Group: c.name(), Table: c.name(), ExactlyOnce: who.exactlyOnce}
	if who.emits {
		j.Output = c.name()
		if _, err := c.admin.CreateTopic(ctx, int32(j.Partitions), -1, nil, j.Output); err != nil {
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
	launched := time.Now()
	output, err := child.Output()
	if err == nil {
		err = json.Unmarshal(output, &r)
	}
	if err == nil && who.check != nil {
		err = who.check(c, ctx, j)
	}
	if err == nil && who.emits {
		err = c.checkOutput(ctx, j)
	}
	if err != nil {
		return r, err
	}
	r.Launched, r.CPUSeconds = launched, (child.ProcessState.UserTime() + child.ProcessState.SystemTime()).Seconds()
	r.DiskMB, err = diskMB(j.Dir)
	return r, errors.Join(err, c.delete(ctx, j.Table, j.Output))
}

func diskMB(dir string) (total float64, err error) {
	err = filepath.Walk(dir, func(_ string, file fs.FileInfo, err error) error {
		if err == nil && file.Mode().IsRegular() {
			total += float64(file.Size()) / 1e6
		}
		return err
	})
	return total, err
}

func cpuTime() (time.Duration, error) {
	var usage syscall.Rusage
	err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano()), err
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
	all := scenarios[slices.IndexFunc(scenarios, func(s scenario) bool { return s.name == j.Scenario })].contenders
	r, err := all[slices.IndexFunc(all, func(c contender) bool { return c.name == j.Contender })].run(ctx, j)
	if err != nil {
		return err
	}
	r.PeakMB = peakMB()
	return json.NewEncoder(os.Stdout).Encode(r)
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
