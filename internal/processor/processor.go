// Package processor drives the engine with real clients, goroutines and clocks.
package processor

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/goka/goka/internal/config"
	"github.com/goka/goka/internal/kafka"
	"github.com/goka/goka/internal/replica"
	"github.com/goka/goka/internal/topology"
	"github.com/goka/goka/internal/wait"
	"github.com/goka/goka/storage"
)

// maxReopens is how often in a row a corrupt store or a broken producer is replaced.
const maxReopens = 3

// A Processor runs one graph or app, once.
type Processor struct {
	cfg      config.Config
	topology *topology.Topology
	mode     mode

	started, ended atomic.Bool
	current        atomic.Pointer[session]
	failure        atomic.Pointer[error] // what Run has returned
	meters         meters
}

// New returns a processor that has not connected yet.
func New(cfg config.Config, t *topology.Topology) *Processor {
	cfg.Logger = cfg.Logger.With("group", t.Group)
	if cfg.Advertise != "" && !t.IsApp() {
		placingInput(t.Nodes[0]).CheckKeys = true // or a key could be asked for where it is not, and pass for absent
	}
	return &Processor{cfg: cfg, topology: t, mode: modeOf(cfg, t)}
}

// Run processes until ctx ends or something fails.
func (p *Processor) Run(ctx context.Context) (err error) {
	if p.started.Swap(true) {
		return errors.New("a processor runs only once: make a new one")
	}
	p.cfg.Logger.Debug("starting", "mode", p.mode.String())
	defer p.ended.Store(true)
	defer p.current.Store(nil)
	defer func() { p.failure.Store(&err) }()
	for reopens := 0; ; reopens++ {
		began := time.Now()
		s := newSession(ctx, p)
		if previous := p.current.Load(); previous != nil {
			s.inherit(previous)
		}
		p.current.Store(s)
		err := s.run(ctx)
		p.cfg.Errors.Add(err)
		outdated := errors.Is(err, errOtherMode) || errors.Is(err, errOtherLayout)
		if time.Since(began) > p.cfg.OutageDeadline || outdated {
			reopens = 0
		}
		mendable := outdated || errors.Is(err, storage.ErrCorrupt) || errors.Is(err, kafka.ErrBroken)
		if !mendable || ctx.Err() != nil || reopens == maxReopens {
			return err
		}
		p.cfg.Logger.Warn("opening the store and the clients anew", "error", err)
	}
}

// WaitReady waits until the partitions that the group has assigned are handling messages.
func (p *Processor) WaitReady(ctx context.Context) error {
	err := wait.Until(ctx, func() bool {
		s := p.current.Load()
		return s != nil && s.ready() || p.ended.Load()
	})
	if p.ended.Load() {
		return replica.ErrNotRunning
	}
	return err
}
