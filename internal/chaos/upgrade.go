//go:build unix

package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"syscall"
	"time"
)

// upgrades are the ways to go from one program to the next, by the signal that ends the instances.
var upgrades = map[string]struct {
	signal  syscall.Signal
	rolling bool
}{
	"stop":    {syscall.SIGTERM, false},
	"kill":    {syscall.SIGKILL, false},
	"rolling": {syscall.SIGKILL, true},
}

// upgrade lets the earlier program work until it has closed some windows, and then replaces it under load.
func (g *group) upgrade(ctx context.Context) error {
	way := upgrades[g.upgradeBy]
	const enough = 5 * rounds * int(windowSize/time.Second)
	if err := await(ctx, patience, "the earlier program has done some work", func() bool { return g.traffic.delivered() >= enough }); err != nil {
		return err
	}
	fmt.Printf("%s mode: the earlier program has delivered %d outputs; upgrade by %s\n", g.mode, g.traffic.delivered(), g.upgradeBy)
	if !way.rolling {
		if err := g.endAtOnce(ctx, way.signal); err != nil {
			return err
		}
	}
	for _, in := range g.instances {
		in.end(way.signal)
		in.command = []string{g.program}
		if err := in.start(); err != nil {
			return err
		}
		if way.rolling {
			sleep(ctx, 2*g.session)
		}
	}
	return nil
}

// endAtOnce lets no instance take over from another. It kills an app only when each of its inboxes has messages.
func (g *group) endAtOnce(ctx context.Context, signal syscall.Signal) error {
	isApp := workloads[g.workload].isApp
	mustBeFilled := isApp && signal == syscall.SIGKILL
	if mustBeFilled {
		if err := await(ctx, patience, "all inboxes have messages", func() bool { return g.freezeIfFilled(ctx) }); err != nil {
			return err
		}
	}
	for _, in := range g.instances {
		in.expected.Store(true)
		in.signal(signal)
	}
	g.endAll(signal)
	if !isApp {
		return nil
	}
	waiting, err := g.unhandled(ctx)
	fmt.Printf("%s mode: it has left these messages in its inboxes: %v\n", g.mode, waiting)
	if err == nil && mustBeFilled && !allFilled(waiting) {
		err = errors.New("an inbox was empty at the kill")
	}
	return err
}

// freezeIfFilled freezes all instances, and lets them go on if an inbox is empty.
func (g *group) freezeIfFilled(ctx context.Context) bool {
	for _, in := range g.instances {
		in.signal(syscall.SIGSTOP)
	}
	sleep(ctx, 300*time.Millisecond) // a commit may be on its way
	waiting, err := g.unhandled(ctx)
	if err == nil && allFilled(waiting) {
		return true
	}
	fmt.Fprintf(os.Stderr, "%s %s: the kill waits, with %v in the inboxes (error: %v)\n", time.Now().Format(time.TimeOnly), g.mode, waiting, err)
	for _, in := range g.instances {
		in.signal(syscall.SIGCONT)
	}
	sleep(ctx, g.session/2) // they need time to get going again
	return false
}
