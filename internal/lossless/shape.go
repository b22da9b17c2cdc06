package lossless

import (
	"cmp"
	"encoding"
	"encoding/json"
	"reflect"
	"slices"
	"strings"
	"sync"
	"unicode"
)

// A Type says where JSON that is decoded into a Go type can lose something.
type Type struct {
	root *shape
	open bool // it has a place of type any
}

var types sync.Map // from a reflect.Type to its *Type

// TypeFor returns the same pointer in each call.
func TypeFor[T any]() *Type { return typeOf(reflect.TypeFor[T]()) }

func typeOf(t reflect.Type) *Type {
	known, found := types.Load(t)
	if !found {
		b := builder{shapes: map[reflect.Type]*shape{}}
		root := b.shapeOf(t)
		known, _ = types.LoadOrStore(t, &Type{root, b.open})
	}
	return known.(*Type)
}

// A shape is that of a struct, or of a map or list that leads to one. All other types have none.
type shape struct {
	goType reflect.Type
	isList bool
	fields []field // of a struct, and nil for a map or list
	items  *shape  // of a map or list
}

type field struct {
	name     string // in JSON
	shape    *shape
	isStruct bool // with no pointer on the way to it, so it exists even when its JSON is left out
}

// fieldFor returns the index of the field that a quoted key is decoded into, or -1.
// Keys mostly come in the order of the fields, so it looks first behind the one that was found last.
func (s *shape) fieldFor(key []byte, last int) int {
	for i := range s.fields {
		if i += last + 1; i >= len(s.fields) {
			i -= len(s.fields)
		}
		if s.fields[i].name == string(key[1:len(key)-1]) {
			return i
		}
	}
	name := unquote(key)
	if i := slices.IndexFunc(s.fields, func(f field) bool { return f.name == name }); i >= 0 {
		return i
	}
	return slices.IndexFunc(s.fields, func(f field) bool { return strings.EqualFold(f.name, name) })
}

type builder struct {
	shapes map[reflect.Type]*shape
	open   bool
}

func (b *builder) shapeOf(t reflect.Type) *shape {
	if s, seen := b.shapes[t]; seen || decodesItself(t) {
		return s
	}
	var s *shape
	if !implements[json.Marshaler](t) { // which may write fields that the struct lacks
		s = &shape{goType: t, isList: t.Kind() == reflect.Slice || t.Kind() == reflect.Array}
	}
	b.shapes[t] = s
	switch t.Kind() {
	case reflect.Struct:
		if fields := b.fieldsOf(t); s != nil {
			s.fields = fields
		}
	case reflect.Map, reflect.Slice, reflect.Array:
		if items := b.shapeOf(t.Elem()); s != nil && items != nil {
			s.items = items
		} else {
			s = nil
		}
	case reflect.Pointer:
		if s = nil; t.Name() == "" { // a named one could point to itself
			delete(b.shapes, t)
			s = b.shapeOf(t.Elem())
		}
	default:
		s, b.open = nil, b.open || t.Kind() == reflect.Interface
	}
	b.shapes[t] = s
	return s
}

// fieldsOf follows encoding/json: the fields of an embedded struct count. Of those with
// one name, the outermost counts, and of several at one depth the one with a tag.
func (b *builder) fieldsOf(t reflect.Type) []field {
	type part struct {
		goType        reflect.Type
		depth         int
		behindPointer bool
	}
	fields, depthOfUntagged, seen := []field{}, map[string]int{}, map[reflect.Type]bool{t: true}
	for queue := []part{{goType: t}}; len(queue) > 0; queue = queue[1:] {
		outer := queue[0]
		for f := range outer.goType.Fields() {
			inner := f.Type
			if inner.Kind() == reflect.Pointer {
				inner = inner.Elem()
			}
			tagged, embedsStruct := nameInTag(f), f.Anonymous && inner.Kind() == reflect.Struct
			switch {
			case f.Tag.Get("json") == "-" || !f.IsExported() && !embedsStruct:
			case embedsStruct && tagged == "":
				if !seen[inner] {
					seen[inner], queue = true, append(queue, part{inner, outer.depth + 1, outer.behindPointer || inner != f.Type})
				}
			default:
				own := field{cmp.Or(tagged, f.Name), b.shapeOf(f.Type), f.Type.Kind() == reflect.Struct && !outer.behindPointer}
				rival := slices.IndexFunc(fields, func(other field) bool { return other.name == own.name })
				if rival < 0 {
					if fields = append(fields, own); tagged == "" {
						depthOfUntagged[own.name] = outer.depth
					}
				} else if depth, untagged := depthOfUntagged[tagged]; untagged && depth == outer.depth {
					fields[rival] = own
				}
			}
		}
	}
	return fields
}

// nameInTag is empty also for a name that encoding/json passes over, such as "°C".
func nameInTag(f reflect.StructField) string {
	name, _, _ := strings.Cut(f.Tag.Get("json"), ",")
	for _, r := range name {
		isPlainASCII := ' ' <= r && r <= '~' && !strings.ContainsRune("\"'`\\", r)
		if !isPlainASCII && !unicode.IsLetter(r) && !unicode.IsDigit(r) {
			return ""
		}
	}
	return name
}

func decodesItself(t reflect.Type) bool {
	return implements[json.Unmarshaler](t) || implements[encoding.TextUnmarshaler](t)
}

func implements[I any](t reflect.Type) bool {
	return reflect.PointerTo(t).Implements(reflect.TypeFor[I]())
}
