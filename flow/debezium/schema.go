package debezium

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math/big"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
)

// A schema is Kafka Connect's description of a value. It is needed only to find the decimals, whose bytes say nothing without it.
type schema struct {
	Name       string
	Field      string // its name in the struct that has it
	Fields     []*schema
	Items      *schema
	Parameters struct{ Scale string }
}

const (
	decimal         = "org.apache.kafka.connect.data.Decimal"
	variableDecimal = "io.debezium.data.VariableScaleDecimal"

	// maxScale is above that of any database. It bounds the digits that a few bytes can ask for.
	maxScale = 1 << 14
)

// schemas remembers the latest one, which nearly all events repeat.
type schemas struct{ latest atomic.Pointer[parsedSchema] }

type parsedSchema struct {
	text []byte
	root *schema
}

// parse returns only the parts that lead to decimals, and nil if there are none.
func (s *schemas) parse(text []byte) (*schema, error) {
	if latest := s.latest.Load(); latest != nil && bytes.Equal(latest.text, text) {
		return latest.root, nil
	}
	var root *schema
	if err := json.Unmarshal(text, &root); err != nil {
		return nil, fmt.Errorf("debezium: the schema: %w", err)
	}
	root = root.pruned()
	s.latest.Store(&parsedSchema{text, root})
	return root, nil
}

func (s *schema) pruned() *schema {
	if s == nil || s.Name == decimal || s.Name == variableDecimal {
		return s
	}
	s.Fields, s.Items = slices.DeleteFunc(s.Fields, func(f *schema) bool { return f.pruned() == nil }), s.Items.pruned()
	if len(s.Fields) == 0 && s.Items == nil {
		return nil
	}
	return s
}

// field returns nil for one without decimals.
func (s *schema) field(name string) *schema {
	if s != nil {
		if i := slices.IndexFunc(s.Fields, func(f *schema) bool { return f.Field == name }); i >= 0 {
			return s.Fields[i]
		}
	}
	return nil
}

// withNumbers returns a value with a JSON number in place of each decimal.
func (s *schema) withNumbers(value json.RawMessage) (_ json.RawMessage, err error) {
	switch {
	case s == nil || isNull(value):
		return value, nil
	case s.Name == decimal || s.Name == variableDecimal:
		if value, err = s.number(value); err != nil {
			return nil, fmt.Errorf("debezium: the decimal %.100q: %w", s.Field, err)
		}
		return value, nil
	case s.Items != nil:
		var items []json.RawMessage
		err = json.Unmarshal(value, &items)
		for i := 0; i < len(items) && err == nil; i++ {
			items[i], err = s.Items.withNumbers(items[i])
		}
		return marshal(items, err)
	}
	var columns map[string]json.RawMessage
	err = json.Unmarshal(value, &columns)
	for _, f := range s.Fields {
		if column, found := columns[f.Field]; found && err == nil {
			columns[f.Field], err = f.withNumbers(column)
		}
	}
	return marshal(columns, err)
}

func marshal(value any, err error) (json.RawMessage, error) {
	if err != nil {
		return nil, err
	}
	return json.Marshal(value)
}

// number is given a decimal's digits as a big-endian two's complement in base64. A variable one has its scale beside them.
func (s *schema) number(value json.RawMessage) (_ json.RawMessage, err error) {
	var d struct {
		Scale int
		Value []byte
	}
	switch {
	case s.Name == variableDecimal:
		err = json.Unmarshal(value, &d)
	case value[0] != '"': // the converter has decimal.format=NUMERIC
		return value, nil
	default:
		if d.Scale, err = strconv.Atoi(s.Parameters.Scale); err == nil {
			err = json.Unmarshal(value, &d.Value)
		}
	}
	if err != nil {
		return nil, err
	}
	if len(d.Value) == 0 || d.Scale > maxScale || d.Scale < -maxScale {
		return nil, fmt.Errorf("it has %d bytes and the scale %d", len(d.Value), d.Scale)
	}
	return json.RawMessage(formatDecimal(d.Value, d.Scale)), nil
}

// formatDecimal leaves out the zeros at the end of a fraction, so equal numbers make equal keys whatever their scales.
func formatDecimal(unscaled []byte, scale int) string {
	n, sign := new(big.Int).SetBytes(unscaled), ""
	if unscaled[0] >= 0x80 {
		n, sign = n.Sub(new(big.Int).Lsh(big.NewInt(1), uint(8*len(unscaled))), n), "-"
	}
	digits := n.String()
	switch {
	case n.Sign() == 0:
		return "0"
	case scale <= 0:
		return sign + digits + strings.Repeat("0", -scale)
	}
	digits = strings.Repeat("0", max(scale+1-len(digits), 0)) + digits
	point := len(digits) - scale
	return sign + strings.TrimSuffix(digits[:point]+"."+strings.TrimRight(digits[point:], "0"), ".")
}
