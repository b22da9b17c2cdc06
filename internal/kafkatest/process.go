package kafkatest

import (
	"os"
	"os/exec"
	"testing"
)

// A Process is a running copy of the program under test.
type Process struct {
	*exec.Cmd
	Out, Log Log

	t      testing.TB
	exited chan struct{}
}

// Program returns the program under test, not yet started.
func Program(t testing.TB, args ...string) *Process {
	p := Command(t, os.Args[0], args...)
	p.Env = append(p.Env, asProgram+"=1")
	return p
}

// Command returns any other program, not yet started.
func Command(t testing.TB, path string, args ...string) *Process {
	p := &Process{Cmd: exec.CommandContext(t.Context(), path, args...), t: t, exited: make(chan struct{})}
	p.Env, p.Stdout, p.Stderr = os.Environ(), &p.Out, &p.Log
	return p
}

// Launch starts the process. It is killed when the test ends.
func (p *Process) Launch() *Process {
	p.t.Helper()
	Must(p.t, p.Start())
	go func() {
		defer close(p.exited)
		_ = p.Cmd.Wait() // ExitCode tells
	}()
	p.t.Cleanup(func() {
		<-p.exited
		if p.t.Failed() {
			p.t.Logf("%v ended with %v:\n%.6000s", p.Args[1:], p.ProcessState, p.Log.String())
		}
	})
	return p
}

// Exited reports whether the process has ended.
func (p *Process) Exited() bool {
	select {
	case <-p.exited:
		return true
	default:
		return false
	}
}

// Until waits for a condition, which must hold while the process still runs.
func (p *Process) Until(what string, holds func() bool) {
	p.t.Helper()
	Eventually(p.t, what, func() bool {
		if p.Exited() {
			p.t.Fatalf("the process ended before %s", what)
		}
		return holds()
	})
}

// Wait waits for a process that bounds its own time.
func (p *Process) Wait() { <-p.exited }

// ExitCode waits for the process to end.
func (p *Process) ExitCode() int {
	p.t.Helper()
	Eventually(p.t, "the process ends", p.Exited)
	return p.ProcessState.ExitCode()
}

// Signal sends a signal and waits for the process to end.
func (p *Process) Signal(signal os.Signal) int {
	p.t.Helper()
	Must(p.t, p.Process.Signal(signal))
	return p.ExitCode()
}
