//go:build unix

package main

import (
	"context"
	"os"
	"syscall"
	"time"

	"github.com/goka/goka/internal/proxy"
)

// A strike is one firing of a fault.
type strike struct {
	cluster  *cluster
	instance *instance // or else:
	broker   int

	// Two lengths: one that the group outlasts, and one past the session timeout.
	short, long time.Duration
}

type fault struct {
	name     string
	onBroker bool
	weight   int
	fire     func(context.Context, strike) error // returns when it has healed
}

var faults = []fault{
	{"kill an instance", false, 3, restart(syscall.SIGKILL, false)},
	{"kill an instance and wipe its disk", false, 2, restart(syscall.SIGKILL, true)},
	{"restart an instance", false, 3, restart(syscall.SIGTERM, false)},
	{"freeze an instance", false, 3, func(ctx context.Context, s strike) error {
		s.instance.signal(syscall.SIGSTOP)
		sleep(ctx, s.long)
		s.instance.signal(syscall.SIGCONT)
		return nil
	}},
	{"hold an instance's links", false, 2, func(ctx context.Context, s strike) error {
		return cut(ctx, s.cluster.proxies, s.instance, proxy.Hold, s.long)
	}},
	{"hold an instance's link to one broker", false, 2, func(ctx context.Context, s strike) error {
		return cut(ctx, s.cluster.proxies[s.broker:s.broker+1], s.instance, proxy.Hold, s.long)
	}},
	{"drop an instance's links", false, 2, func(ctx context.Context, s strike) error {
		return cut(ctx, s.cluster.proxies, s.instance, proxy.Drop, s.short)
	}},
	{"kill a broker", true, 1, impair(syscall.SIGKILL)},
	{"restart a broker", true, 1, impair(syscall.SIGTERM)},
	{"freeze a broker", true, 1, impair(syscall.SIGSTOP)},
}

func restart(signal syscall.Signal, wipe bool) func(context.Context, strike) error {
	return func(ctx context.Context, s strike) error {
		s.instance.end(signal)
		if wipe {
			if err := os.RemoveAll(s.instance.dir); err != nil {
				return err
			}
		}
		sleep(ctx, s.short/2)
		return s.instance.start()
	}
}

func cut(ctx context.Context, proxies []*proxy.Proxy, victim *instance, how proxy.Cut, length time.Duration) error {
	for _, p := range proxies {
		p.Cut(victim.name, how)
		defer p.Mend(victim.name)
	}
	sleep(ctx, length)
	return nil
}

func impair(signal syscall.Signal) func(context.Context, strike) error {
	return func(ctx context.Context, s strike) error {
		restore := s.cluster.take(s.broker, signal)
		if signal == syscall.SIGSTOP {
			sleep(ctx, s.long)
		} else {
			sleep(ctx, s.short)
		}
		if err := restore(); err != nil {
			return err
		}
		return s.cluster.awaitHealth(ctx)
	}
}
