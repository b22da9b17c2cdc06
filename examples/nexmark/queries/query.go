package queries

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/goka/goka"
	"github.com/goka/goka/codec"
	"github.com/goka/goka/flow"
)

// A Query is a pipeline, with the means to check it.
type Query struct {
	Name string

	// Table says that only each key's last output counts, and that a null deletes it. Otherwise every output does.
	Table bool

	columns int
	build   func(events *flow.Stream[Event], output string)
	answer  func(batch) []string
}

// All has the queries in the order of their numbers.
var All = []Query{
	{Name: "q1", columns: 4, build: stream(q1), answer: batch.q1},
	{Name: "q3", columns: 3, build: stream(q3), answer: batch.q3},
	{Name: "q4", columns: 3, build: table(q4), answer: batch.q4, Table: true},
	{Name: "q5", columns: 3, build: stream(q5), answer: batch.q5},
	{Name: "q7", columns: 4, build: stream(q7), answer: batch.q7},
	{Name: "q8", columns: 2, build: stream(q8), answer: batch.q8},
	{Name: "q9", columns: 3, build: table(q9), answer: batch.q9, Table: true},
	{Name: "q11", columns: 3, build: stream(q11), answer: batch.q11},
	{Name: "q15", columns: 13, build: table(q15), answer: batch.q15, Table: true},
	{Name: "q17", columns: 6, build: table(q17), answer: batch.q17, Table: true},
	{Name: "q19", columns: 3, build: table(q19), answer: batch.q19, Table: true},
	{Name: "q20", columns: 4, build: stream(q20), answer: batch.q20},
}

func stream[R any](query func(*flow.Stream[Event]) *flow.Stream[R]) func(*flow.Stream[Event], string) {
	return func(events *flow.Stream[Event], output string) {
		query(events).To(goka.NewStream(output, codec.JSON[R]()))
	}
}

func table[R any](query func(*flow.Stream[Event]) *flow.Table[R]) func(*flow.Stream[Event], string) {
	return func(events *flow.Stream[Event], output string) {
		query(events).To(goka.NewTable(output, codec.JSON[R]()))
	}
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
		case err != nil: // which is the end, since the value is valid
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
		if len(columns) != q.columns {
			return nil, fmt.Errorf("an output of %s has %d columns in place of %d: %.100q", q.Name, len(columns), q.columns, value)
		}
		_, _ = tokens.Token() // the closing brace
		rows = append(rows, strings.Join(columns, " "))
	}
}
