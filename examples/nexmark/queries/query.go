package queries

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"reflect"
	"strings"

	"github.com/goka/goka"
	"github.com/goka/goka/codec"
	"github.com/goka/goka/flow"
)

// A Query is a pipeline, with the means to check it.
type Query struct {
	Name    string
	Columns []string // of a row, as its JSON names them

	// Table says that only each key's last output counts, and that a null deletes it. Otherwise every output does.
	Table bool

	// Timed says that the result is right only for events that keep to MaxDisorder and MaxLife.
	Timed bool

	// Outputs can be held back after all events are handled. Windows names the stages that wait for their windows
	// to close, in order. Throttled names the stage whose table then passes through [LastStage].
	Windows   []string
	Throttled string

	build  func(events *flow.Stream[Event], output string)
	answer func(batch) []string
}

// LastStage is the name of the Throttle in a query that keeps a table.
const LastStage = "calm"

// All has the queries in the order of their numbers.
var All = []Query{
	stream(q1, batch.q1, Query{Name: "q1"}),
	stream(q3, batch.q3, Query{Name: "q3"}),
	table(q4, batch.q4, Query{Name: "q4", Timed: true, Throttled: "categories"}),
	stream(q5, batch.q5, Query{Name: "q5", Timed: true, Windows: []string{"counts", "most"}}),
	stream(q7, batch.q7, Query{Name: "q7", Timed: true, Windows: []string{"highest"}}),
	stream(q8, batch.q8, Query{Name: "q8", Timed: true, Windows: []string{"deeds"}}),
	table(q9, batch.q9, Query{Name: "q9", Timed: true, Throttled: "winners"}),
	stream(q11, batch.q11, Query{Name: "q11", Timed: true, Windows: []string{"counts"}}),
	table(q15, batch.q15, Query{Name: "q15", Throttled: "days"}),
	table(q17, batch.q17, Query{Name: "q17", Throttled: "prices"}),
	table(q19, batch.q19, Query{Name: "q19", Throttled: "highest"}),
	stream(q20, batch.q20, Query{Name: "q20"}),
}

func stream[R any](pipeline func(*flow.Stream[Event]) *flow.Stream[R], answer func(batch) []string, q Query) Query {
	q.Columns, q.answer = columnsOf(reflect.TypeFor[R]()), answer
	q.build = func(events *flow.Stream[Event], output string) {
		pipeline(events).To(goka.NewStream(output, codec.JSON[R]()))
	}
	return q
}

func table[R any](pipeline func(*flow.Stream[Event]) *flow.Table[R], answer func(batch) []string, q Query) Query {
	q.Columns, q.answer, q.Table = columnsOf(reflect.TypeFor[R]()), answer, true
	q.build = func(events *flow.Stream[Event], output string) {
		pipeline(events).To(goka.NewTable(output, codec.JSON[R]()))
	}
	return q
}

func columnsOf(output reflect.Type) (names []string) {
	if output.Kind() == reflect.Slice {
		output = output.Elem()
	}
	for field := range output.Fields() {
		names = append(names, field.Tag.Get("json"))
	}
	return names
}

// App returns the query's pipeline. Both topics must exist. An output is a JSON object with a row's columns,
// or an array of those if its key has several rows.
func (q Query) App(name, eventsTopic, outputTopic string) *flow.App {
	app := flow.NewApp(name)
	q.build(flow.FromTimed(app, goka.NewStream(eventsTopic, codec.JSON[Event]()), Event.Time), outputTopic)
	return app
}

// Rows returns the rows of one output, each with spaces between its columns. A null has none.
// It goes by the order of the columns and not by their names, so it also reads another engine's outputs.
func (q Query) Rows(value []byte) (rows []string, err error) {
	if value == nil {
		return nil, nil
	}
	if !json.Valid(value) {
		return nil, fmt.Errorf("an output of %s is not JSON: %.100q", q.Name, value)
	}
	tokens := json.NewDecoder(bytes.NewReader(value))
	tokens.UseNumber()
	var columns []string
	for {
		token, err := tokens.Token()
		switch {
		case errors.Is(err, io.EOF): // the only error that a valid value has
			return rows, nil
		case token == json.Delim('[') || token == json.Delim(']'):
			continue
		}
		for columns = columns[:0]; token == json.Delim('{') && tokens.More(); {
			_, _ = tokens.Token() // the name
			column, _ := tokens.Token()
			if _, nested := column.(json.Delim); nested {
				return nil, fmt.Errorf("an output of %s has a nested column: %.100q", q.Name, value)
			}
			columns = append(columns, fmt.Sprint(column))
		}
		if len(columns) != len(q.Columns) {
			return nil, fmt.Errorf("an output of %s has %d columns in place of %d: %.100q", q.Name, len(columns), len(q.Columns), value)
		}
		_, _ = tokens.Token() // the closing brace
		rows = append(rows, strings.Join(columns, " "))
	}
}
