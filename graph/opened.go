package graph

import (
	"github.com/goka/goka/context"
	"github.com/goka/goka/internal/collections"
	"github.com/goka/goka/internal/frame"
	"github.com/goka/goka/internal/handlers"
)

// opened is the part of [Entries] that needs no types.
type opened struct {
	collections.Collection
	event context.Event
	query frame.Query // which key of which table they are of
}

// openOwn opens a collection of the key that is being handled.
func openOwn(e context.Event, c kept) opened {
	o := opened{event: e}
	frame.Use(e, "Of", func(f *frame.Frame) (err error) {
		o.query = frame.Query{Topic: f.Targets.Table, Key: f.Key}
		o.Collection, err = f.Collection(handlers.DeclarationOf(c))
		return err
	})
	return o
}

// openOthers opens a collection in another group's table.
func openOthers(e context.Event, method string, c kept, q frame.Query) opened {
	o := opened{event: e, query: q}
	frame.Use(e, method, func(f *frame.Frame) error {
		set, err := f.CollectionsOf(&o.query)
		if err != nil {
			return err
		}
		o.Collection, err = set.Open(handlers.DeclarationOf(c), f.Input.Now().UnixMilli())
		return o.query.Explain(err)
	})
	return o
}

// use does nothing once the message has failed, so a loop that cannot succeed does not fill the memory.
func (o *opened) use(method string, use func(*frame.Frame) error) (ok bool) {
	frame.Use(o.event, method, func(f *frame.Frame) error {
		if f.Err != nil {
			return f.Err
		}
		err := use(f)
		if stored := o.Err(); stored != nil {
			err = o.query.Explain(stored)
		}
		ok = err == nil
		return err
	})
	return ok
}

func (o *opened) change(method string, change func()) {
	o.use(method, func(f *frame.Frame) error {
		change()
		return f.CollectionsChanged()
	})
}
