//go:build unix

package main

import (
	"context"
	"fmt"
	"syscall"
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
	sleep(ctx, 5*windowSize)
	fmt.Printf("%s mode: the earlier program has delivered %d outputs; upgrade by %s\n", g.mode, g.traffic.delivered(), g.upgradeBy)
	if !way.rolling {
		for _, in := range g.instances {
			in.expected.Store(true)
			in.signal(way.signal) // all at once, so that none takes over from another
		}
		g.endAll(way.signal)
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
