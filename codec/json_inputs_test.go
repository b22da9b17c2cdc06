package codec

import (
	"bytes"
	"encoding/json"
	"math"
	"math/rand/v2"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"time"
)

var oddStrings = []string{
	"", "a", "A", "b", "0", "-1", "a/b", "true", "null", `"q"`, ` { "a" : [1, "<"] } `, "1e2", "<&>", "\u2028\u2029", "größe", "😀", "\ufffd",
	"\x00\b\f\n\r\t\x1f\x7f", `\"`, "\xff", "\xfe", "\xe2\x80", "\xed\xa0\x80", "\xc0\xaf", "\xf4\x90\x80\x80",
}

var oddFloats = []float64{
	0, math.Copysign(0, -1), 1, 0.1, 1e-6, 9.9e-7, 1e-9, 1e20, 1e21, 1 << 53, math.MaxFloat32, math.MaxFloat64, math.SmallestNonzeroFloat64, math.NaN(), math.Inf(-1),
}

// oddJSON has values at the edges of the grammar and of Go's types, and just beyond them.
var oddJSON = append(strings.Fields(`
	null true false nul tru nullx True NaN Infinity
	0 -0 1 -1 01 - +1 1. .5 1.0 1.5 1e2 1E+2 1e 1e-400 1e400 -0.0 0x10 1_0 127 128 -129 255 256 65536 2147483648 4294967296
	9007199254740993 9223372036854775807 9223372036854775808 -9223372036854775808 -9223372036854775809
	18446744073709551615 18446744073709551616 99999999999999999999999 3.4028235e38 3.4028236e38 1.00000017881393432617187499
	0.10000000000000001 2.2250738585072011e-308 4.9e-324
	"" "1" "18446744073709551615" "18446744073709551616" "-1" "+1" "1a" "1\n" "1\u0000" "nullx" "\u006eull" "\"1\"" "01" "-0" "1.5" "1e2" "1e400" "0x10" "1_0" "NaN" "-Inf" "300" "true" "null" "nul" "\"a\"" "\"a" "\"\\ud800\"" "\u0031" "a/b" "L1"
	"\ud800" "\udc00" "\ud800\u0041" "\ud83d\ude00" "\ud83d\ud83d\ude00" "\u0000" "\u12" "\u12g4" "\x" "\'" "\/" "\\" "\"
	"YQ==" "YQ" "YR==" "YQ\n==" "-_-_" "2024-02-29T01:02:03.5+01:00" "2024-02-29T01:02:03\u005a" "2023-02-29T01:02:03Z" "::1"
	"a" "A" "\u0061" "KISS" "\u212aiſs" "GRÖßE" "élan" "Left" "Unusable" "Value" "Next"
	[] [1] [1,2,3,4] [null] [[]] [{}] ["a",null] [1,] [,1] [1} [ {} {"A":1} {"B":2} {"a":1,"A":2,"a":null} {"1":"a","01":"b"} {"A":1,} {"A"} {A:1} {1:1} {
	{"x":[1,{"y":tru}]} {"x":"\q"} {"x":01} {"x":[1}} {"x":{]} {"x":1"y":2}`),
	"", " ", "1 2", `" 1"`, `"1 "`, `" null"`, `"null "`, "[ 1 ,\r\n\t2 ]", "\f1", "\ufeff{}", "{}\x00", "\"\x00\"", "\"\n\"", "\"\x7f\"", "\"\xff\"", "\"\xed\xa0\x80\"", "{\"x\":\"\t\"}", "{\"\xff\":1}",
)

// A maker makes values and texts from a seed. It gets further into a type than a fuzzer's changes of bytes do.
type maker struct{ *rand.Rand }

func pick[T any](m maker, from []T) T { return from[m.IntN(len(from))] }

// text puts odd characters at any distance, since libraries read strings in blocks.
func (m maker) text() string {
	if m.IntN(3) > 0 {
		return pick(m, oddStrings)
	}
	return strings.Repeat("x", m.IntN(140)) + pick(m, oddStrings) + strings.Repeat("y", m.IntN(40))
}

func (m maker) fill(v reflect.Value, depth int) {
	if depth > 0 && m.IntN(4) == 0 || depth > 5 || !v.CanSet() && v.Kind() != reflect.Struct {
		return
	}
	switch t := v.Type(); {
	case t == reflect.TypeFor[time.Time]():
		v.Set(reflect.ValueOf(time.Unix(m.Int64N(1<<38), m.Int64N(1e9)).In(time.FixedZone("", 1800*m.IntN(3)))))
	case t == reflect.TypeFor[json.RawMessage]():
		v.SetBytes([]byte(pick(m, oddJSON)))
	case t == reflect.TypeFor[json.Number]() && m.IntN(8) > 0:
		v.SetString(pick(m, []string{"1", "-0.50", "1E400"}))
	case t == reflect.TypeFor[verbatim]():
		v.SetString(pick(m, oddJSON))
	case v.CanInt():
		v.SetInt(int64(m.Uint64()) >> m.IntN(64))
	case v.CanUint():
		v.SetUint(m.Uint64() >> m.IntN(64))
	case v.CanFloat():
		v.SetFloat(pick(m, []float64{pick(m, oddFloats), math.Float64frombits(m.Uint64()), m.NormFloat64(), float64(m.IntN(1e6)) / 100}))
	case t.Kind() == reflect.Bool:
		v.SetBool(true)
	case t.Kind() == reflect.String:
		v.SetString(m.text())
	default:
		m.fillParts(v, depth+1)
	}
}

func (m maker) fillParts(v reflect.Value, depth int) {
	made := func(t reflect.Type) reflect.Value {
		part := reflect.New(t).Elem()
		m.fill(part, depth)
		return part
	}
	switch t := v.Type(); t.Kind() {
	case reflect.Pointer:
		v.Set(made(t.Elem()).Addr())
	case reflect.Interface:
		if t.NumMethod() == 0 {
			v.Set(made(m.goType(2)))
		}
	case reflect.Struct:
		for _, field := range v.Fields() {
			m.fill(field, depth)
		}
	case reflect.Array:
		for i := range v.Len() {
			m.fill(v.Index(i), depth)
		}
	case reflect.Slice:
		v.Set(reflect.MakeSlice(t, 0, 0))
		for range m.IntN(4) {
			v.Set(reflect.Append(v, made(t.Elem())))
		}
	case reflect.Map:
		v.Set(reflect.MakeMap(t))
		for range m.IntN(4) {
			v.SetMapIndex(made(t.Key()), made(t.Elem()))
		}
	}
}

func typesOf(values ...any) (types []reflect.Type) {
	for _, v := range values {
		types = append(types, reflect.TypeOf(v))
	}
	return types
}

var (
	keyTypes  = typesOf("", "", "", 0, uint8(0), even(0), json.Number(""), word(""), color(0), level(0), pair{})
	leafTypes = append(typesOf("", 0, int8(0), uint8(0), uint64(0), false, 0.0, float32(0), json.Number(""), json.RawMessage{}, time.Time{},
		word(""), pair{}, level(0), verbatim(""), counter{}, even(0), odd{}, id{}, color(0), Removed{}, inner{}, shadowed{}), reflect.TypeFor[any]())
)

// goType makes a type, since a library that compiles types may fail at one arrangement of them alone.
func (m maker) goType(depth int) reflect.Type {
	if depth == 0 {
		return pick(m, leafTypes)
	}
	switch part := m.goType(m.IntN(depth)); m.IntN(7) {
	case 0:
		return reflect.PointerTo(part)
	case 1:
		return reflect.SliceOf(part)
	case 2:
		return reflect.ArrayOf(m.IntN(3), part)
	case 3:
		return reflect.MapOf(pick(m, keyTypes), part)
	}
	fields := make([]reflect.StructField, m.IntN(5))
	for i := range fields {
		tag := pick(m, []string{"", "", "", "a", "B"}) + pick(m, []string{"", "", ",omitempty", ",omitzero", ",string", ",omitempty,string"})
		fields[i] = reflect.StructField{Name: string(rune('A' + i)), Type: m.goType(m.IntN(depth)), Tag: reflect.StructTag(`json:"` + tag + `"`)}
		embeddable := fields[i].Type.Kind() == reflect.Struct || fields[i].Type.Kind() == reflect.Pointer && fields[i].Type.Elem().Kind() == reflect.Struct
		fields[i].Anonymous = embeddable && fields[i].Type.NumMethod() == 0 && m.IntN(2) == 0
	}
	return reflect.StructOf(fields)
}

var jsonToken = regexp.MustCompile(`"(\\.|[^"\\])*"|[-+.\w]+|\[[^][{}"]*]|\{[^][{}]*}`)

// change makes one change to a text.
func (m maker) change(data []byte) []byte {
	tokens := jsonToken.FindAllIndex(data, -1)
	if len(tokens) == 0 {
		return []byte(pick(m, oddJSON))
	}
	token, at := pick(m, tokens), m.IntN(len(data))
	replace := func(with []byte) []byte { return slices.Concat(data[:token[0]], with, data[token[1]:]) }
	switch m.IntN(10) {
	case 0:
		return slices.Concat(data[:at], data[at+1:])
	case 1:
		return slices.Concat(data[:at], []byte(pick(m, oddStrings)), data[at:])
	case 2:
		return replace(bytes.ToLower(data[token[0]:token[1]]))
	case 3:
		other := pick(m, tokens)
		return replace(data[other[0]:other[1]])
	case 4: // Each field comes twice, so the second is decoded over the first.
		return slices.Concat(data[:len(data)-1], []byte(","), bytes.TrimPrefix(replace([]byte(pick(m, oddJSON))), []byte("{")))
	}
	return replace([]byte(pick(m, oddJSON)))
}
