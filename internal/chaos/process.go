//go:build unix

package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"sync/atomic"
	"syscall"
)

// A process is a program that can be ended and started again. One goroutine at
// a time may use it.
type process struct {
	command []string
	env     []string
	log     string
	died    func(error) // it has ended without being told to

	current  *os.Process
	expected *atomic.Bool
	exited   chan struct{}
}

func (p *process) start() error {
	log, err := os.OpenFile(p.log, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	cmd := exec.Command(p.command[0], p.command[1:]...)
	cmd.Env, cmd.Stdout, cmd.Stderr = append(os.Environ(), p.env...), log, log
	if err := errors.Join(cmd.Start(), log.Close()); err != nil {
		return err
	}
	expected, exited := new(atomic.Bool), make(chan struct{})
	p.current, p.expected, p.exited = cmd.Process, expected, exited
	go func() {
		defer close(exited)
		_ = cmd.Wait() // the state says more
		crashed := cmd.ProcessState.ExitCode() > 1 && cmd.ProcessState.ExitCode() < 128
		if status := cmd.ProcessState.Sys().(syscall.WaitStatus); !expected.Load() || crashed ||
			status.Signaled() && status.Signal() != syscall.SIGKILL && status.Signal() != syscall.SIGTERM {
			text, _ := os.ReadFile(p.log) // only to say more
			p.died(fmt.Errorf("the process that logs to %s ended by itself (%s), after:\n%s", p.log, cmd.ProcessState, text[max(len(text)-500, 0):]))
		}
	}()
	return nil
}

// signal passes over a process that has ended, since died has reported that.
func (p *process) signal(s syscall.Signal) {
	if p.current != nil {
		_ = p.current.Signal(s)
	}
}

func (p *process) end(s syscall.Signal) {
	if p.current != nil {
		p.expected.Store(true)
		p.signal(s)
		<-p.exited
	}
}
