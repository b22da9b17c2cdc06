package window

import (
	"bytes"
	"errors"

	"github.com/goka/goka"
	"github.com/goka/goka/internal/collections"
	"github.com/goka/goka/internal/frame"
	"github.com/goka/goka/internal/hidden"
)

// Parts are what a key has too many of to keep in its value. They lie in a collection that
// goes when the value does. Each is a small value of the table's type, so the table's codec serves for them.
type parts[S any] struct {
	collections.Collection // for reading
	declared               collections.Declaration
	handling               *frame.Handling[S]
}

func handlingOf[S any](ctx *goka.Context[S]) *frame.Handling[S] {
	return hidden.Addr[*frame.Handling[S]](ctx)
}

// lazyValue is ctx.Value, but leaves the aggregates to be decoded one by one.
func lazyValue[A any](ctx *goka.Context[State[A]]) State[A] {
	if h := handlingOf(ctx); h.Readable("Value") {
		return h.Value
	}
	return State[A]{}
}

// failed reports whether the message has. The application must then not be told of results, which may be wrong.
func failed[S any](ctx *goka.Context[S]) bool {
	h := handlingOf(ctx)
	return !h.Running("a window's handler") || h.Frame.Err != nil || h.Frame.Collections != nil && h.Frame.Collections.Err() != nil
}

// setDeadLetter has what is due in a firing go into its dead letter, since the key's value may lack it.
func setDeadLetter[S any](ctx *goka.Context[S], due func() (S, error)) {
	h := handlingOf(ctx)
	h.Use("window", func(f *frame.Frame) error {
		f.DeadLetter = func() ([]byte, error) {
			state, err := due()
			if err != nil {
				return nil, err
			}
			return h.Codec.Encode(state)
		}
		return nil
	})
}

func partsOf[S any](ctx *goka.Context[S], name string) parts[S] {
	p := parts[S]{declared: collections.Declaration{Name: name, Type: collections.StringMap}, handling: handlingOf(ctx)}
	if p.handling.Running("a window's handler") {
		p.Collection, _ = p.handling.Frame.Collections.Open(p.declared, 0) // nobody else can have made it
	}
	return p
}

// change leaves any error in the frame, as a context's methods do.
func (p *parts[S]) change(change func(collections.Collection)) {
	p.handling.Use("window", func(f *frame.Frame) error {
		opened, err := f.Collection(p.declared)
		if err != nil {
			return err
		}
		p.Collection = opened
		change(opened)
		return f.CollectionsChanged()
	})
}

func (p *parts[S]) deleteRange(keys collections.Keys) {
	if !p.Empty() {
		p.change(func(c collections.Collection) { c.DeleteRange(keys) })
	}
}

func (p *parts[S]) encode(part S) ([]byte, error) { return p.handling.Codec.Encode(part) }

func (p *parts[S]) decode(data []byte) (S, error) {
	return frame.DecodeState(p.handling.Frame, p.handling.Codec, bytes.Clone(data))
}

func (p *parts[S]) firstKey(keys collections.Keys) (key string, found bool) {
	for key := range p.Scan(keys, false) {
		return key, true
	}
	return "", false
}

// number returns one that setNumber has kept.
func (p *parts[S]) number(key string) (n int64, found bool) {
	if data := p.Get(key); data != nil {
		return collections.KeyInt64(string(data)), true
	}
	return 0, false
}

func (p *parts[S]) setNumber(key string, n int64) {
	p.change(func(c collections.Collection) { c.Put(key, []byte(collections.Int64Key(n)), 0) })
}

var errDamagedPart = &frame.Fatal{Err: errors.New("window: a stored part of the value is damaged")}
