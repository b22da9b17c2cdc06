package codec

import (
	"encoding"
	"encoding/json"
	"reflect"
	"slices"
	"strings"
	"sync"
	"time"

	gojson "github.com/goccy/go-json"
)

// quickWays says in which directions a type is given to go-json, which is several times as quick as encoding/json.
// The two differ on a few kinds of type, and those stay with encoding/json. FuzzJSON compares them on all others.
type quickWays struct{ encode, decode bool }

var quickWaysByType sync.Map

func quickWaysOf(t reflect.Type) quickWays {
	if known, found := quickWaysByType.Load(t); found {
		return known.(quickWays)
	}
	ways := quickWays{encode: true, decode: true}
	ways.narrow(t, map[reflect.Type]bool{})
	quickWaysByType.Store(t, ways)
	return ways
}

// narrow takes away each direction that is not safe for t or for a part of it.
func (w *quickWays) narrow(t reflect.Type, seen map[reflect.Type]bool) {
	if seen[t] || t == reflect.TypeFor[time.Time]() || t == reflect.TypeFor[json.RawMessage]() {
		return
	}
	seen[t] = true
	if hasUnsafeMethods(t) {
		*w = quickWays{}
	}
	switch kind := t.Kind(); {
	case isKeyKind(kind), kind == reflect.Bool, kind == reflect.Float64:
	case kind == reflect.Float32:
		w.decode = false // go-json rounds twice, by way of a float64.
	case kind == reflect.Interface && t.NumMethod() == 0:
		w.encode = false // It may hold any type.
	case kind == reflect.Slice && t.Elem().Kind() == reflect.Uint8:
		w.decode = false // Where a name comes twice, go-json does not let null clear the bytes.
		w.narrow(t.Elem(), seen)
	case kind == reflect.Slice, kind == reflect.Array, kind == reflect.Pointer && t.Name() == "" && t.Elem().Kind() != reflect.Pointer:
		w.narrow(t.Elem(), seen)
	case kind == reflect.Map && isKeyKind(t.Key().Kind()) && !codesItself(t.Key()):
		w.narrow(t.Elem(), seen)
	case kind == reflect.Struct && !embedsTwice(t, map[reflect.Type]bool{}):
		for f := range t.Fields() {
			if tag := f.Tag.Get("json"); tag != "-" && (f.IsExported() || f.Anonymous) {
				if strings.Contains(tag, ",string") && f.Type != reflect.TypeFor[uint64]() {
					w.decode = false // go-json accepts more within the quotes, such as a plus sign.
				}
				w.narrow(f.Type, seen)
			}
		}
	default:
		*w = quickWays{}
	}
}

// embedsTwice reports whether a type is embedded by two paths. The libraries then differ on which fields are hidden.
func embedsTwice(t reflect.Type, seen map[reflect.Type]bool) bool {
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	if seen[t] || t.Kind() != reflect.Struct {
		return seen[t]
	}
	seen[t] = true
	for f := range t.Fields() {
		if f.Anonymous && embedsTwice(f.Type, seen) {
			return true
		}
	}
	return false
}

func isKeyKind(k reflect.Kind) bool {
	return k == reflect.String || reflect.Int <= k && k <= reflect.Uintptr
}

var (
	marshalers   = []reflect.Type{reflect.TypeFor[json.Marshaler](), reflect.TypeFor[encoding.TextMarshaler]()}
	unmarshalers = []reflect.Type{reflect.TypeFor[json.Unmarshaler](), reflect.TypeFor[encoding.TextUnmarshaler]()}
	withContext  = []reflect.Type{reflect.TypeFor[gojson.MarshalerContext](), reflect.TypeFor[gojson.UnmarshalerContext]()}
)

func codesItself(t reflect.Type) bool {
	return slices.ContainsFunc(slices.Concat(marshalers, unmarshalers, withContext), reflect.PointerTo(t).Implements)
}

// hasUnsafeMethods reports whether go-json would call a method of t in another way than encoding/json does.
func hasUnsafeMethods(t reflect.Type) bool {
	pointer := reflect.PointerTo(t)
	if slices.ContainsFunc(withContext, pointer.Implements) {
		return true // encoding/json does not call these at all.
	}
	if slices.ContainsFunc(marshalers, func(m reflect.Type) bool { return pointer.Implements(m) && !t.Implements(m) }) {
		return true // The two differ on which values have an address.
	}
	// go-json decodes into memory that it reuses, so a method must have no place to keep its receiver's address.
	isFlat := isKeyKind(t.Kind()) || t.Size() == 0 || t.Kind() == reflect.Array && isKeyKind(t.Elem().Kind())
	return codesItself(t) && !isFlat
}
