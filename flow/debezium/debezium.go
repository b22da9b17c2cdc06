// Package debezium reads the change events of Debezium's connectors for SQL databases as a table of a pipeline:
//
//	changes := goka.NewStream("shop.public.products", debezium.JSON[Product]())
//	products := flow.FromChanges(app, changes, debezium.Rows[Product]())
package debezium

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"

	"github.com/goka/goka/codec"
	"github.com/goka/goka/flow"
)

// An Event is the part of Debezium's envelope that says what became of a row. Its codec is [JSON], or one of package registry.
//
// It lacks the row before, of which a database may log only the key, or nothing. [flow.Changes] gives all of that row.
type Event[T any] struct {
	// Op is "r" for a row of a snapshot, "c" for a new one, "u" for an update, "d" for a deletion, and "t" for a truncate.
	Op    string `json:"op" avro:"op"`
	After *T     `json:"after" avro:"after"`
}

// Rows returns the format of Debezium's events, for [flow.FromChanges]. It reads keys in JSON, and spells them as [Key]
// does. For others give the source [flow.DecodeKeys]. Later stages keep the rows in JSON, with the fields that T has.
//
// It refuses a truncate, any operation that it does not know, and a row that has __debezium_unavailable_value in one of T's fields.
// A field that the row lacks is zero.
func Rows[T any]() flow.ChangeFormat[Event[T], T] {
	return flow.ChangeFormat[Event[T], T]{Key: new(schemas).decodeKey, Codec: codec.JSON[T](), Row: func(e Event[T]) (*T, error) {
		if e.Op == "d" {
			return nil, nil
		}
		return e.After, checkRow(e.Op, reflect.ValueOf(e.After))
	}}
}

func checkRow(op string, after reflect.Value) error {
	switch op {
	case "r", "c", "u":
	case "t":
		return errors.New(`debezium: the table was truncated (op "t"), and the event does not say which rows it had: ` +
			"empty the topic, have the connector take a snapshot and reset the app, or skip the event to keep the rows")
	case "":
		return errors.New(`debezium: the value has no "op", so it is no change event: read rows that ExtractNewRecordState has unwrapped with FromTable`)
	default:
		return fmt.Errorf("debezium: the operation %.20q is not known", op)
	}
	if after.IsNil() {
		return fmt.Errorf(`debezium: the event has the operation %q, but no row in "after"`, op)
	}
	if field, found := findUnavailable(after); found {
		return fmt.Errorf("debezium: the field %s has the placeholder %s, since the database has not logged a large value that stayed the same: "+
			"set the table's REPLICA IDENTITY to FULL, use the connector's ReselectColumnsPostProcessor, or leave the field out", field, unavailable)
	}
	return nil
}

// unavailable is the connectors' default for unavailable.value.placeholder.
const unavailable = "__debezium_unavailable_value"

// findUnavailable also returns the name of the innermost field that has the placeholder.
// That stands for a whole column, so of an array it is the only element.
func findUnavailable(v reflect.Value) (field string, found bool) {
	switch v.Kind() {
	case reflect.String:
		return "", v.String() == unavailable
	case reflect.Pointer, reflect.Interface:
		return findUnavailable(v.Elem())
	case reflect.Slice:
		if v.Type().Elem().Kind() == reflect.Uint8 { // a json.RawMessage has it in quotes
			return "", string(v.Bytes()) == unavailable || string(v.Bytes()) == `"`+unavailable+`"`
		}
		if v.Len() == 1 {
			return findUnavailable(v.Index(0))
		}
	case reflect.Map:
		for entry := v.MapRange(); entry.Next(); { // the row itself may be a map
			if _, found := findUnavailable(entry.Value()); found {
				if fmt.Sprint(entry.Key()) == unavailable {
					return "", true
				}
				return fmt.Sprint(entry.Key()), true
			}
		}
	case reflect.Struct:
		for i := range v.NumField() {
			if inner, found := findUnavailable(v.Field(i)); found {
				return cmp.Or(inner, v.Type().Field(i).Name), true
			}
		}
	default:
	}
	return "", false
}
