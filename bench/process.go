//go:build unix

package main

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"runtime/pprof"
	"slices"
	"strconv"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/goka/goka/internal/config"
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
	names
	Scenario, Contender string
	Table               string
	ExactlyOnce         bool
	CacheBytes          int64
	BudgetBytes         int64  // of an app; zero for the default
	Size, Untimed       int    // of large state, and how many messages come before the timing
	WarmUp              *names `json:",omitempty"` // for a JVM, which does the job twice
	keepsTable          bool

	// watch, if set, runs in the parent beside the job's process. That then goes on until its standard input is closed.
	watch func(ctx context.Context, pid int) error
}

type names struct {
	Group, Dir string
	Output     string // empty if it emits nothing
}

type result struct {
	Launched       time.Time `json:"-"`
	Ready          time.Time `json:",omitzero"` // for the first message; First, unless there was a warm-up
	First, Last    time.Time
	CPU            time.Duration // between those two
	BrokerCPU      time.Duration // likewise; zero if it is not known
	Messages       int
	Outputs        int // the records that a query has written
	PeakMB, DiskMB float64
	Note           string
	delays         []time.Duration // in order
}

func (r *result) begin() { r.First, r.CPU = time.Now(), -cpuTime() }
func (r *result) end()   { r.Last, r.CPU = time.Now(), r.CPU+cpuTime() }

func (r result) rate() float64 { return float64(r.Messages) / r.Last.Sub(r.First).Seconds() }
func (r result) peak() float64 { return r.PeakMB }

func (c *cluster) newJob(s scenario, who contender) job {
	fresh := func() (n names) {
		n.Group = c.name()
		n.Dir = filepath.Join(c.dir, n.Group)
		if who.emits {
			n.Output = c.name()
		}
		return n
	}
	j := job{
		workload: s.workload, names: fresh(), Scenario: s.name, Contender: who.name,
		ExactlyOnce: who.exactlyOnce, CacheBytes: config.DefaultBudget.Cache(),
	}
	j.Table = c.changelogOf(j.Group)
	if who.adjust != nil {
		who.adjust(&j)
	}
	if who.peerTask != "" {
		j.WarmUp = new(fresh())
	}
	return j
}

// measure runs a job, checks what it did, and removes what it left. drive, if given, runs beside it.
func (c *cluster) measure(ctx context.Context, j job, who contender, drive func(context.Context) ([]time.Duration, error)) (r result, err error) {
	all := []names{j.names}
	if j.WarmUp != nil {
		all = append(all, *j.WarmUp)
	}
	for _, n := range all {
		if n.Output != "" {
			err = errors.Join(err, c.createForever(ctx, n.Output, j.Partitions))
		}
	}
	if err != nil {
		return r, err
	}
	var delays []time.Duration
	running, during := errgroup.WithContext(ctx)
	running.Go(func() (err error) { r, err = c.launch(during, j, who); return err })
	if drive != nil {
		running.Go(func() (err error) { delays, err = drive(during); return err })
	}
	if err = running.Wait(); err == nil && who.check != nil {
		err = who.check(c, ctx, j)
	}
	r.delays = slices.Sorted(slices.Values(delays))
	if err == nil && who.emits && j.watch == nil {
		err = c.checkOutput(ctx, j)
	}
	for _, n := range all {
		err = errors.Join(err, os.RemoveAll(n.Dir), c.delete(ctx, n.Output))
		if !j.keepsTable {
			err = errors.Join(err, c.deleteTopicsOf(ctx, n.Group))
		}
	}
	return r, err
}

// launch runs a job in a new process.
func (c *cluster) launch(ctx context.Context, j job, who contender) (r result, err error) {
	ctx, cancel := context.WithTimeout(ctx, jobTimeout)
	defer cancel()
	encoded, err := json.Marshal(j)
	self, selfErr := os.Executable()
	child := exec.CommandContext(ctx, cmp.Or(who.program, self))
	if err = errors.Join(err, selfErr, os.MkdirAll(j.Dir, 0o700)); err == nil && who.peerTask != "" {
		scratch := j.Dir + "-scratch"
		defer func() { err = errors.Join(err, os.RemoveAll(scratch)) }()
		child, err = cmp.Or(who.java, &streamsTasks).command(ctx, scratch, who.peerTask, string(encoded))
		err = errors.Join(err, os.MkdirAll(scratch, 0o700))
	}
	if err != nil {
		return r, err
	}
	child.Env, child.Stderr = append(os.Environ(), jobVariable+"="+string(encoded), fmt.Sprint("MALLOC_ARENA_MAX=", runtime.GOMAXPROCS(0))), os.Stderr
	launched := time.Now()
	output, err := outputOf(ctx, child, j.watch)
	if err == nil {
		err = json.Unmarshal(output, &r)
	}
	if err == nil {
		r.Messages, r.Launched, r.Ready = j.Messages-j.Untimed, launched, cmp.Or(r.Ready, r.First)
		r.DiskMB, err = diskMB(j.Dir)
	}
	return r, err
}

// outputOf runs a process to its end. If there is a watch, the end of that closes the process's standard input.
func outputOf(ctx context.Context, child *exec.Cmd, watch func(context.Context, int) error) ([]byte, error) {
	if watch == nil {
		return child.Output()
	}
	var output bytes.Buffer
	child.Stdout = &output
	input, err := child.StdinPipe()
	if err == nil {
		err = child.Start()
	}
	if err != nil {
		return nil, err
	}
	running, ctx := errgroup.WithContext(ctx)
	running.Go(child.Wait)
	running.Go(func() error {
		defer func() { _ = input.Close() }() // Wait may have closed it
		return watch(ctx, child.Process.Pid)
	})
	err = running.Wait()
	return output.Bytes(), err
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

func cpuTime() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // fails only for other arguments
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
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
	all := scenarios[indexOf(j.Scenario)].contenders
	r, err := all[slices.IndexFunc(all, func(c contender) bool { return c.name == j.Contender })].run(ctx, j)
	if err != nil {
		return err
	}
	r.PeakMB = cmp.Or(r.PeakMB, peakMB())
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
