package window

import (
	"bytes"
	"errors"

	"github.com/goka/goka"
	"github.com/goka/goka/codec"
	"github.com/goka/goka/internal/collections"
	"github.com/goka/goka/internal/frame"
)

// Parts are what a key has too many of to keep in its value. They lie in a collection that goes when the value does.
type parts struct {
	collections.Collection // for reading
	name                   string
	host                   frame.WindowHost
}

func partsOf(e goka.Event, name string) parts {
	host := frame.WindowHostOf(e)
	return parts{host.Read(name), name, host}
}

// change fails the message on an error, as a context's methods do.
func (p *parts) change(change func(collections.Collection)) {
	p.host.Change(p.name, func(opened collections.Collection) {
		p.Collection = opened
		change(opened)
	})
}

func (p *parts) deleteRange(keys collections.Keys) {
	if !p.Empty() {
		p.change(func(c collections.Collection) { c.DeleteRange(keys) })
	}
}

func (p *parts) firstKey(keys collections.Keys) (key string, found bool) {
	for key := range p.Scan(keys, false) {
		return key, true
	}
	return "", false
}

// number returns one that setNumber has kept.
func (p *parts) number(key string) (n int64, found bool) {
	if data := p.Get(key); data != nil {
		return collections.KeyInt64(string(data)), true
	}
	return 0, false
}

func (p *parts) setNumber(key string, n int64) {
	p.change(func(c collections.Collection) { c.Put(key, []byte(collections.Int64Key(n)), 0) })
}

// valueParts are each a small value of the table's type, so the table's codec serves for them.
type valueParts[S any] struct {
	parts
	codec codec.Codec[S]
}

func valuePartsOf[S any](ctx *goka.Context[S], name string) valueParts[S] {
	return valueParts[S]{partsOf(ctx, name), frame.CodecOf(ctx)}
}

func (p *valueParts[S]) decode(data []byte) (S, error) {
	return frame.DecodePart(p.host, p.codec, bytes.Clone(data))
}

// failed reports whether the message has. The application must then not be told of results, which may be wrong.
func failed(e goka.Event) bool { return frame.WindowHostOf(e).Failed() }

// setDeadLetter has what is due in a firing go into its dead letter, since the key's value may lack it.
func setDeadLetter[S any](ctx *goka.Context[S], due func() (S, error)) {
	frame.WindowHostOf(ctx).SetDeadLetter(func() ([]byte, error) {
		state, err := due()
		if err != nil {
			return nil, err
		}
		return frame.CodecOf(ctx).Encode(state)
	})
}

var errDamagedPart = &frame.Fatal{Err: errors.New("window: a stored part of the value is damaged")}
