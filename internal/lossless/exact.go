package lossless

import (
	"cmp"
	"encoding"
	"encoding/json"
	"math"
	"reflect"
	"strings"
	"unicode/utf8"
)

// A Survival says which values of a type are decoded just as they were before they were encoded. The zero one knows of none.
type Survival struct {
	Always bool
	test   func(reflect.Value) bool
}

// Holds is given a value of the type.
func (s Survival) Holds(value any) bool {
	return s.Always || s.test != nil && s.test(reflect.ValueOf(value))
}

func (s Survival) isKnown() bool { return s.Always || s.test != nil }

// SurvivalOf returns that of a type in JSON. It knows booleans, numbers and strings, and arrays and plain structs of those.
// None of them shares memory that can change.
func (*Type) SurvivalOf(t reflect.Type) Survival { return survivalOf(t) }

func survivalOf(t reflect.Type) Survival {
	hasOwnRules := decodesItself(t) || implements[json.Marshaler](t) || implements[encoding.TextMarshaler](t) || implements[interface{ IsZero() bool }](t)
	switch kind := t.Kind(); {
	case hasOwnRules || t == reflect.TypeFor[json.Number]():
		return Survival{}
	case reflect.Bool <= kind && kind <= reflect.Uintptr:
		return Survival{Always: true}
	case kind == reflect.Float32 || kind == reflect.Float64:
		return Survival{test: func(v reflect.Value) bool {
			f := v.Float()
			return f-f == 0 && (f != 0 || !math.Signbit(f)) // it is finite, and not the negative zero that omitempty drops
		}}
	case kind == reflect.String:
		return Survival{test: func(v reflect.Value) bool { return utf8.ValidString(v.String()) }}
	case kind == reflect.Array:
		return survivalOfArray(survivalOf(t.Elem()))
	case kind == reflect.Struct:
		return survivalOfStruct(t)
	}
	return Survival{}
}

func survivalOfArray(items Survival) Survival {
	if items.test == nil {
		return items
	}
	return Survival{test: func(v reflect.Value) bool {
		for i := range v.Len() {
			if !items.test(v.Index(i)) {
				return false
			}
		}
		return true
	}}
}

func survivalOfStruct(t reflect.Type) Survival {
	type testedField struct {
		index int
		test  func(reflect.Value) bool
	}
	var tested []testedField
	names := map[string]bool{}
	for f := range t.Fields() {
		own, name := survivalOf(f.Type), strings.ToLower(cmp.Or(nameInTag(f), f.Name))
		if !own.isKnown() || !f.IsExported() || f.Anonymous || f.Tag.Get("json") == "-" || names[name] {
			return Survival{}
		}
		if names[name] = true; own.test != nil {
			tested = append(tested, testedField{f.Index[0], own.test})
		}
	}
	if len(tested) == 0 {
		return Survival{Always: true}
	}
	return Survival{test: func(v reflect.Value) bool {
		for _, f := range tested {
			if !f.test(v.Field(f.index)) {
				return false
			}
		}
		return true
	}}
}
