package debezium

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"strconv"
	"strings"
)

// Key spells a row's key as [Rows] does, given the columns of its primary key in their order. Use it for foreign keys.
//
// One column is its text, such as 7. Several are joined by slashes, with a backslash before each slash or backslash in them.
// A value is spelled as in JSON, but without quotes. If any column is nil the key is empty, which as a foreign key refers to nothing.
func Key(columns ...any) string {
	texts := make([]string, len(columns))
	for i, column := range columns {
		text, present := spell(column)
		if !present {
			return ""
		}
		if texts[i] = text; len(columns) > 1 {
			texts[i] = escaper.Replace(text)
		}
	}
	return strings.Join(texts, "/")
}

// spell goes by JSON, which the column was read from. A type's String method is for people, and may say anything.
func spell(column any) (text string, present bool) {
	v := reflect.Indirect(reflect.ValueOf(column))
	switch {
	case !v.IsValid():
		return "", false
	case v.Kind() == reflect.String:
		return v.String(), true
	case v.CanFloat(): // without an exponent, like a decimal
		return strconv.FormatFloat(v.Float(), 'f', -1, v.Type().Bits()), true
	}
	pointer := reflect.New(v.Type()) // for a marshaler with a pointer receiver
	pointer.Elem().Set(v)
	value, err := json.Marshal(pointer.Interface())
	if err != nil {
		return fmt.Sprint(column), true
	}
	text, err = unquoted(value)
	return text, err == nil && !isNull(value)
}

func unquoted(value json.RawMessage) (text string, err error) {
	if value[0] != '"' {
		return string(value), nil
	}
	err = json.Unmarshal(value, &text)
	return text, err
}

var (
	escaper = strings.NewReplacer(`\`, `\\`, `/`, `\/`)

	errNoJSONKey = errors.New("debezium: it is not in JSON: for another key.converter, give the source DecodeKeys")
)

// A column is one of a key.
type column struct {
	name  string
	value json.RawMessage
}

// decodeKey also takes a key that a transformation has reduced to its one column.
func (s *schemas) decodeKey(data []byte) (string, error) {
	if !json.Valid(data) {
		return "", errNoJSONKey
	}
	var described *schema
	columns, err := columnsOf(data)
	if payload, text, wrapped := unwrap(columns); wrapped {
		if described, err = s.parse(text); err == nil {
			columns, err = columnsOf(payload)
		}
	}
	values := make([]any, len(columns))
	for i := 0; i < len(columns) && err == nil; i++ {
		values[i], err = columns[i].text(described)
	}
	if err == nil && len(columns) == 0 {
		err = errors.New("debezium: it has no columns")
	}
	return Key(values...), err
}

// unwrap tells the wrapper that holds a schema from a key whose columns have the same names.
func unwrap(columns []column) (payload, schema json.RawMessage, wrapped bool) {
	for _, c := range columns {
		switch {
		case c.name == "payload":
			payload = c.value
		case c.name == "schema" && (c.value[0] == '{' || isNull(c.value)):
			schema = c.value
		}
	}
	return payload, schema, len(columns) == 2 && payload != nil && schema != nil
}

// columnsOf keeps their order. A value that is no object is one column without a name.
func columnsOf(data []byte) (columns []column, _ error) {
	if data = bytes.TrimSpace(data); data[0] != '{' {
		return []column{{value: data}}, nil
	}
	decoder := json.NewDecoder(bytes.NewReader(data))
	_, err := decoder.Token()
	for err == nil && decoder.More() {
		var name json.Token
		var c column
		if name, err = decoder.Token(); err == nil {
			c.name, _ = name.(string)
			err = decoder.Decode(&c.value)
		}
		columns = append(columns, c)
	}
	if err != nil {
		return nil, err
	}
	return columns, nil
}

// text is given the schema of the whole key.
func (c column) text(described *schema) (string, error) {
	if c.name != "" {
		described = described.field(c.name)
	}
	switch value, err := described.withNumbers(c.value); {
	case err != nil:
		return "", err
	case isNull(value):
		return "", fmt.Errorf("debezium: its column %.100q is null, so it names no single row", c.name)
	default:
		return unquoted(value)
	}
}
