package context

import (
	stdcontext "context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/goka/goka/internal/frame"
	"github.com/goka/goka/internal/record"
	"github.com/goka/goka/internal/topology"
)

// An Event is the part of a [Context] that knows no state type. Middleware and
// helpers that serve several graphs take it. Only Context implements it, and
// documents its methods.
type Event interface {
	Key() string
	HasKey() bool
	Topic() string
	Partition() int32
	Offset() int64
	Timestamp() time.Time
	Headers() []Header
	ID() string

	Context() stdcontext.Context
	SetContext(stdcontext.Context)

	Emit(Message)
	Forward(Topic)
	SetHeader(key string, value []byte)
	Defer() (done func(error))

	Now() time.Time
	EventTime() time.Time
	Watermark() time.Time
	SetTimer(name string, due time.Time)
	SetEventTimer(name string, due time.Time)
	CancelTimer(name string)
	Timer(name string) (Timer, bool)
	MarkLate()

	event
}

type event = frame.Event

// A Topic is a stream or a table of any type. Only those implement it.
type Topic interface {
	Name() string
	declared
}

type declared = topology.Declared

// A Middleware runs around each handler of a graph. If it does not call next, or
// hides the handler's error, the message is passed over. It may call next again
// after an error, and the handler then starts from the same state.
type Middleware func(e Event, next func() error) error

// ID returns a name for the message that is the same each time it is
// delivered, to make a write outside Kafka idempotent. If the sender gave the
// message an id, its repeats share that. A reset of the group's offsets gives
// other messages new ids. A timer's firing has one too, and a visit has none.
// In an app, each event that reaches a stage has its own.
func (c *untyped) ID() string {
	h := c.handling()
	if d := h.Descent; d.Root != nil {
		return fmt.Sprintf("%s.%x", idOf(h.Input, d.Root), d.Path)
	}
	return idOf(h.Input, h.Record)
}

func idOf(from *frame.InputPartition, r *record.Record) string {
	if sent := record.FindHeader(r.Headers, record.IDHeader); sent != nil {
		id, _, _ := strings.Cut(string(sent), "/")
		return id
	}
	if r.Offset < 0 {
		return ""
	}
	if r.Index > 0 {
		return fmt.Sprintf("%x-%d+%d", from.Lineage, r.Offset, r.Index)
	}
	return fmt.Sprintf("%x-%d", from.Lineage, r.Offset)
}

// SetContext replaces what [Context.Context] returns for this message. It is
// for middleware, and ctx should derive from the context that it replaces.
func (c *untyped) SetContext(ctx stdcontext.Context) {
	h := c.handling()
	if h.Running("SetContext") {
		source := *h.Input
		source.Context = ctx
		h.Input = &source
	}
}

// SetHeader puts a header on all that this message emits or forwards from now
// on, in place of any with the same key.
func (c *untyped) SetHeader(key string, value []byte) {
	c.handling().Use("SetHeader", func(f *frame.Frame) error {
		f.Headers = slices.DeleteFunc(f.Headers, func(h record.Header) bool { return h.Key == key })
		f.Headers = append(f.Headers, record.Header{Key: key, Value: slices.Clone(value)})
		return checkHeaderKey(key)
	})
}

// An Origin describes a message of a batch, or the one that an asynchronous call is made for.
type Origin struct {
	ID        string // as [Context.ID]
	Topic     string
	Partition int32
	Offset    int64
	Headers   []Header
}

// OriginOf is for the context that an asynchronous call is given.
func OriginOf(ctx stdcontext.Context) (Origin, bool) {
	o, ok := ctx.Value(frame.Origin{}).(frame.Origin)
	if !ok {
		return Origin{}, false
	}
	var c untyped
	c.handling().Input, c.handling().Record = o.Input, o.Record
	return Origin{c.ID(), c.Topic(), c.Partition(), c.Offset(), c.Headers()}, true
}
