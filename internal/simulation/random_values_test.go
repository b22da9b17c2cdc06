package simulation

import (
	"errors"
	"strconv"
	"strings"
	"time"

	"github.com/goka/goka/codec"
	handler "github.com/goka/goka/context"
	"github.com/goka/goka/graph"
)

// An item is the value of all streams and tables of a random app. It shows whether it has been through its codec.
type item struct {
	number  *uint32 // a copy shares it, unless the codec has made that copy
	unsaved bool    // the codec drops it
}

func newItem(n uint32) item { return item{number: &n, unsaved: true} }

func (v item) n() uint32 {
	if v.number == nil {
		return 0
	}
	return *v.number
}

// set changes an aggregate in place, so a failure must undo more than an assignment.
func (v item) set(n uint32) item {
	if v.number == nil {
		return newItem(n)
	}
	*v.number, v.unsaved = n, true
	return v
}

// An itemCodec writes a mark and then the number. It refuses the bytes of a codec with another mark.
type itemCodec struct{ mark string }

func (c itemCodec) Encode(v item) ([]byte, error) {
	return strconv.AppendUint([]byte(c.mark), uint64(v.n()), 10), nil
}

func (c itemCodec) Decode(data []byte) (item, error) {
	n, err := strconv.ParseUint(strings.TrimPrefix(string(data), c.mark), 10, 32)
	return item{number: new(uint32(n))}, err
}

func (d *drawing) codec() codec.Codec[item] { return itemCodec{pick(d, "#", "#", "$")} }

// read is how a stateless step reads its value. Like all of the app's functions, it may fail.
func (d *drawing) read(v item) uint32 {
	if d.hasMiddleware {
		panicOn(d.mayFail())
	}
	return v.n()
}

// given is how a stage reads its value.
func (d *drawing) given(v item) uint32 {
	d.requireDecoded(v)
	return d.read(v)
}

func (d *drawing) requireDecoded(v item) {
	d.world.require(!v.unsaved, "a stage is given %d with a field that its codec drops", v.n())
}

// consume also spoils the value, which neither another stage nor a second attempt may notice.
func (d *drawing) consume(v item) uint32 {
	defer func() { *v.number = 666 }()
	return d.given(v)
}

// These three are the functions of inner, left and outer joins.
func (d *drawing) inner(l, r item) item      { return d.outer(&l, &r) }
func (d *drawing) left(l item, r *item) item { return d.outer(&l, r) }
func (d *drawing) outer(l, r *item) item {
	side := func(v *item) *uint32 {
		if v == nil {
			return nil
		}
		return new(d.given(*v))
	}
	return newItem(pair(side(l), side(r)))
}

func (d *drawing) mayFail() error {
	if d.world.oneIn(d.callsPerChance) && d.world.strikes(failedHandler) {
		return errInjected
	}
	return nil
}

func panicOn(err error) {
	if err != nil {
		panic(err)
	}
}

// failAnywhere is middleware. It fails handlers that have had all their effects, also in stages that
// have no function of ours. It turns a function's panic into its error, which the process can then tell from others.
func (d *drawing) failAnywhere(_ handler.Event, next func() error) (err error) {
	defer func() {
		switch cause := recover(); cause {
		case nil:
		case errInjected, errPoison:
			err, _ = cause.(error)
		default:
			panic(cause)
		}
	}()
	if err := next(); err != nil {
		return err
	}
	return d.mayFail()
}

// poison may have a stage fail on some values, every time. It returns the stage's input without
// those, and a check that the stage makes once it has had its effects.
func (d *drawing) poison(in batch) (rest batch, check func(n uint32) error) {
	salt, poisoned := d.dice.Uint32(), d.oneIn(3) && !d.lacksPolicy
	check = func(n uint32) error {
		if poisoned && mix(salt, n)%5 == 0 {
			return errPoison
		}
		return nil
	}
	d.poisoned.events = append(d.poisoned.events, in.filter(func(e event) bool { return check(e.n) != nil }).events...)
	return in.filter(func(e event) bool { return check(e.n) == nil }), check
}

// drawPolicy is called once all stages are drawn.
func (d *drawing) drawPolicy() {
	if d.lacksPolicy {
		return
	}
	retry, onPoison := graph.Retry(30*time.Millisecond), graph.Skip()
	onInjected := pick(d, []graph.Action{retry}, []graph.Action{graph.Stop()}, []graph.Action{retry, retry, graph.Stop()})
	if d.oneIn(2) {
		onPoison = graph.DeadLetter(deadLetters)
		d.outputs = append(d.outputs, newOutput(deadLetters.Name(), d.poisoned, false))
	}
	d.app.OnError(func(f graph.Failure) graph.Action {
		cause := f.Err
		if panicked, ok := errors.AsType[*handler.PanicError](cause); ok && panicked.Value == any(errPoison) {
			cause = errPoison
		}
		if errors.Is(cause, errPoison) {
			return onPoison
		}
		d.world.require(errors.Is(cause, errInjected), "a handler has failed on %s/%d: %w", f.Topic, f.Partition, cause)
		return anyOf(d.world, onInjected...)
	}, deadLetters)
	if d.hasMiddleware {
		d.app.Use(d.failAnywhere)
	}
}
