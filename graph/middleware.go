package graph

import (
	"slices"

	"github.com/goka/goka/codec"
	"github.com/goka/goka/context"
	"github.com/goka/goka/internal/frame"
)

// Use adds middleware around all of the graph's handlers. The first is the outermost.
func (g *Graph[S]) Use(middleware ...context.Middleware) *Graph[S] {
	g.middleware = append(g.middleware, middleware...)
	return g
}

// A runner gives handlers their state and their middleware.
type runner[S any] struct {
	state      codec.Codec[S]
	middleware []context.Middleware
}

func (g *Graph[S]) runner() runner[S] { return runner[S]{g.state, slices.Clone(g.middleware)} }

func run[S, T any](r runner[S], f *frame.Frame, handler func(*context.Context[S], T) error, message T) error {
	if len(r.middleware) == 0 {
		return frame.Handle(f, r.state, handler, message)
	}
	return frame.Handle(f, r.state, func(c *context.Context[S], message T) error {
		return through(r.middleware, c, func() error {
			return frame.Try(c, func() error { return handler(c, message) })
		})
	}, message)
}

// runWithout runs a handler that takes no message.
func (r runner[S]) runWithout(f *frame.Frame, handler func(*context.Context[S]) error) error {
	return run(r, f, func(c *context.Context[S], _ None) error { return handler(c) }, None{})
}

func through(middleware []context.Middleware, e context.Event, last func() error) error {
	if len(middleware) == 0 {
		return last()
	}
	return middleware[0](e, func() error { return through(middleware[1:], e, last) })
}
