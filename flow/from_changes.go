package flow

import (
	"errors"

	"github.com/goka/goka"
	"github.com/goka/goka/codec"
	"github.com/goka/goka/internal/frame"
)

// A ChangeFormat says how change events of type E describe rows of type T. Package debezium has one.
type ChangeFormat[E, T any] struct {
	// Row returns the whole row as the event has left it, or nil if the event deletes it.
	Row func(event E) (*T, error)

	// Key gives the row's key for that of a record. It may be nil if they are the same. [DecodeKeys] takes its place.
	Key func(recordKey []byte) (string, error)

	// Codec is that of the rows in later stages.
	Codec codec.Codec[T]
}

// FromChanges brings a topic of change events into an app, as the table that they describe. All of a row's
// events must have its key in their record's key. A null value deletes the row. Of two events in different partitions, the later is that with the higher timestamp.
//
// An error of the format goes to the app's error policy, like that of a codec.
func FromChanges[E, T any](app *App, topic goka.Stream[E], changes ChangeFormat[E, T], options ...SourceOption) *Table[T] {
	rowOf := func(event any) (side, error) {
		row, err := changes.Row(as[E](event))
		if row == nil {
			return side{}, err
		}
		return side{*row, true}, err
	}
	rows := app.addChanges(topic, formatOf(topic.Codec()), formatOf(changes.Codec), rowOf, changes.Key, options)
	rows.needs(changes.Row)
	return &Table[T]{outlet: rows}
}

var errChangeWithoutKey = errors.New("flow: the change event has a null key, so it names no row: its table needs a primary key")

func (app *App) addChanges(topic goka.Topic, eventFormat, rowFormat *format,
	rowOf func(event any) (side, error), keyOf func([]byte) (string, error), options []SourceOption,
) *outlet {
	if keyOf != nil {
		options = append([]SourceOption{decodeKeys(&keyFormat{"the keys of its changes", keyOf})}, options...)
	}
	in, events := app.addSource(topic, eventFormat, options)
	rows := newOutlet(events.provenance, rowFormat)
	in.dateRows(rows, func(event any) side {
		row, err := rowOf(event)
		row.present = row.present && err == nil // the step below reports it
		return row
	})
	events.then(func(f *frame.Frame, m message) {
		var row side
		var err error
		if !m.deleted {
			row, err = rowOf(m.value)
		}
		switch {
		case !decoded(f, err):
		case m.keyless:
			f.Fail(errChangeWithoutKey)
		case row.present:
			rows.push(f, m.withValue(row.value))
		default:
			rows.push(f, m.deletion())
		}
	})
	return rows
}
