package main

import (
	"bytes"
	"context"
	"io"
	"os"
	"os/signal"
	"syscall"
	"time"
)

// stopGrace is how long a command has to clean up after a signal. Any may be run again after a crash, so nothing is lost by less.
const stopGrace = 3 * time.Second

// untilSignal returns a context that SIGINT and SIGTERM end. The process ends soon after, even if a client or the disk hangs.
func untilSignal() context.Context {
	// With SIGPIPE caught, "goka dump | head" still removes its temporary store.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, func() {
		stop() // a second signal kills
		time.Sleep(stopGrace)
		os.Exit(1)
	})
	return ctx
}

// An interruptible writer stops waiting for a reader that takes nothing.
type interruptible struct {
	ctx context.Context
	to  io.Writer
}

func (w interruptible) Write(data []byte) (int, error) {
	if w.ctx.Err() != nil {
		return 0, context.Cause(w.ctx)
	}
	var n int
	data, written := bytes.Clone(data), make(chan error, 1)
	go func() {
		var err error
		n, err = w.to.Write(data)
		written <- err
	}()
	select {
	case err := <-written:
		return n, err
	case <-w.ctx.Done():
		return 0, context.Cause(w.ctx)
	}
}
