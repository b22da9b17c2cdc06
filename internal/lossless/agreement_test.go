package lossless

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"
)

// A generator makes types and values. It has few names, so that fields hide each other.
type generator struct{ *rand.Rand }

func (g generator) oneOf(texts ...string) string { return texts[g.IntN(len(texts))] }

func (g generator) structType(depth int) reflect.Type {
	var fields []reflect.StructField
	for _, name := range []string{"A", "B", "Ab", "AB"} {
		if g.IntN(3) == 0 {
			continue
		}
		tag := g.oneOf("", "", "", "", "A", "B", "a", "-", "<a>", "°C", "a'b") + g.oneOf("", "", ",omitempty", ",omitzero", ",omitzero", ",string")
		f := reflect.StructField{Name: name, Type: g.anyType(depth - 1), Tag: reflect.StructTag(fmt.Sprintf("json:%q", tag))}
		f.Anonymous = g.IntN(2) == 0 && (f.Type.Kind() == reflect.Struct || f.Type.Kind() == reflect.Pointer)
		fields = append(fields, f)
	}
	return reflect.StructOf(fields)
}

func (g generator) anyType(depth int) reflect.Type {
	switch kind := g.IntN(8); {
	case depth == 0 || kind == 0:
		return reflect.TypeFor[int]()
	case kind == 1:
		return reflect.SliceOf(g.anyType(depth - 1))
	case kind == 2:
		return reflect.MapOf(reflect.TypeFor[string](), g.anyType(depth-1))
	case kind <= 4:
		return reflect.PointerTo(g.structType(depth))
	default:
		return g.structType(depth)
	}
}

// value leaves many parts zero, as a handler does that resets them.
func (g generator) value(t reflect.Type) reflect.Value {
	v := reflect.New(t).Elem()
	if g.IntN(5) == 0 {
		return v
	}
	switch t.Kind() {
	case reflect.Int:
		v.SetInt(g.Int64N(3))
	case reflect.Pointer:
		v.Set(g.value(t.Elem()).Addr())
	case reflect.Struct:
		for _, f := range v.Fields() {
			f.Set(g.value(f.Type()))
		}
	case reflect.Slice:
		for range g.IntN(3) {
			v.Set(reflect.Append(v, g.value(t.Elem())))
		}
	default:
		v.Set(reflect.MakeMap(t))
		for range g.IntN(3) {
			v.SetMapIndex(reflect.ValueOf(g.oneOf("A", "a", `"\`, "<")), g.value(t.Elem()))
		}
	}
	return v
}

const addedField = `"added":null`

// withAddedFields is what a version writes whose structs all have one more field. A map gets one more key.
func withAddedFields(data []byte) []byte {
	data = bytes.ReplaceAll(data, []byte("{"), []byte("{"+addedField+","))
	return bytes.ReplaceAll(data, []byte(",}"), []byte("}"))
}

func TestKeepingFieldsChangesNothingThatEncodingJSONReads(t *testing.T) {
	t.Parallel()
	encode := func(v any) []byte {
		data, err := json.Marshal(v)
		if err != nil {
			t.Fatal(err)
		}
		return data
	}
	for seed := range uint64(1000) {
		g := generator{rand.New(rand.NewPCG(seed, 0))}
		goType := g.structType(3)
		decode := func(data []byte) any {
			v := reflect.New(goType).Interface()
			if err := json.Unmarshal(data, v); err != nil {
				t.Fatalf("seed %d: %s: %v", seed, data, err)
			}
			return v
		}
		typ, stored, updated := typeOf(goType), encode(g.value(goType).Interface()), encode(g.value(goType).Interface())
		if typ.HasUnknownFields(stored) {
			t.Errorf("seed %d: the type's own %s has an unknown field", seed, stored)
			continue
		}

		isWhole := bytes.Equal(stored, encode(decode(stored))) // or omitzero drops a struct that had only hidden fields
		stored = withAddedFields(stored)
		kept, err := typ.KeepUnknownFields(stored, updated)
		if err == nil && !reflect.DeepEqual(decode(kept), decode(updated)) || err != nil && !strings.Contains(err.Error(), refused) {
			t.Errorf("seed %d: %s set to %s gives %s, %v", seed, stored, updated, kept, err)
		}
		kept, err = typ.KeepUnknownFields(stored, encode(decode(stored)))
		if err != nil || isWhole && bytes.Count(kept, []byte(`"added"`)) != bytes.Count(stored, []byte(`"added"`)) {
			t.Errorf("seed %d: %s set again gives %s, %v", seed, stored, kept, err)
		}
	}
}
