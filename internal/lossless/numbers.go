package lossless

import (
	"bytes"
	"encoding/json"
	"reflect"
	"strconv"
	"strings"
)

// Any number with fewer digits than this survives a float64.
const unsafeDigits = 16

// MayRound reports whether a number in data could be decoded as a float64 that is written back as another.
func (t *Type) MayRound(data []byte) bool {
	for start := 0; t.open && start < len(data); start++ {
		if last := start + unsafeDigits - 1; last < len(data) && !inMantissa(data[last]) {
			start = last // No number that begins before here is long enough.
			continue
		}
		end := start
		for end < len(data) && inMantissa(data[end]) {
			end++
		}
		if end-start >= unsafeDigits {
			hasExponent := end < len(data) && data[end]|' ' == 'e'
			if _, fits := asFloat(string(data[start:end])); hasExponent || !fits {
				return true
			}
		}
		start = end
	}
	return false
}

func inMantissa(b byte) bool { return '0' <= b && b <= '9' || b == '.' }

// DecodeUnrounded is json.Unmarshal, but a number in a place of type any is a json.Number if no float64 can hold it.
func DecodeUnrounded(data []byte, v any) error {
	if !json.Valid(data) {
		return json.Unmarshal(data, v) // which says what is wrong
	}
	err := decodeWithNumbers(data, v)
	useFloats(reflect.ValueOf(v))
	return err
}

func decodeWithNumbers(data []byte, v any) error {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	return decoder.Decode(v)
}

// asFloat reports that a number fits if it would be written back the same. A fraction
// also fits if it is a float64 in 17 digits, as C's printf gives 0.10000000000000001 for 0.1.
func asFloat(number string) (f float64, fits bool) {
	f, err := strconv.ParseFloat(number, 64)
	printsAs := func(precision int) bool {
		return digitsOf(strconv.FormatFloat(f, 'e', precision, 64)) == digitsOf(number)
	}
	return f, err == nil && (printsAs(-1) || strings.ContainsAny(number, ".eE") && printsAs(16))
}

// digitsOf returns those that are significant.
func digitsOf(number string) string {
	mantissa, _, _ := strings.Cut(strings.ToLower(number), "e")
	return strings.Trim(strings.Replace(mantissa, ".", "", 1), "-0")
}

// useFloats replaces each json.Number that is held by an interface, and fits a float64.
func useFloats(v reflect.Value) {
	if !v.IsValid() || decodesItself(v.Type()) {
		return
	}
	switch v.Kind() {
	case reflect.Interface:
		if number, is := v.Interface().(json.Number); !is {
			useFloats(v.Elem())
		} else if f, fits := asFloat(string(number)); fits && v.NumMethod() == 0 {
			v.Set(reflect.ValueOf(f))
		}
	case reflect.Pointer:
		useFloats(v.Elem())
	case reflect.Struct:
		for f, value := range v.Fields() {
			if f.IsExported() || f.Anonymous && f.Type.Kind() == reflect.Struct {
				useFloats(value)
			}
		}
	case reflect.Slice, reflect.Array:
		for i := range v.Len() {
			useFloats(v.Index(i))
		}
	case reflect.Map:
		settable := reflect.New(v.Type().Elem()).Elem()
		for key, value := range v.Seq2() {
			settable.Set(value)
			useFloats(settable)
			v.SetMapIndex(key, settable)
		}
	}
}
