package debezium

import (
	"bytes"
	"encoding/base64"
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
// A pointer stands for its value. If any column is nil the key is empty, which as a foreign key refers to nothing.
func Key(columns ...any) string {
	texts := make([]string, len(columns))
	for i, column := range columns {
		switch v := reflect.Indirect(reflect.ValueOf(column)); {
		case !v.IsValid():
			return ""
		case v.CanFloat():
			texts[i] = strconv.FormatFloat(v.Float(), 'f', -1, v.Type().Bits())
		case v.Kind() == reflect.Slice && v.Type().Elem().Kind() == reflect.Uint8:
			texts[i] = base64.StdEncoding.EncodeToString(v.Bytes()) // as in JSON
		default:
			texts[i] = fmt.Sprint(v)
		}
		if len(columns) > 1 {
			texts[i] = escaper.Replace(texts[i])
		}
	}
	return strings.Join(texts, "/")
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
func (c column) text(described *schema) (text string, _ error) {
	if c.name != "" {
		described = described.field(c.name)
	}
	switch value, err := described.withNumbers(c.value); {
	case err != nil:
		return "", err
	case isNull(value):
		return "", fmt.Errorf("debezium: its column %.100q is null, so it names no single row", c.name)
	case value[0] == '"':
		err = json.Unmarshal(value, &text)
		return text, err
	default:
		return string(value), nil
	}
}
