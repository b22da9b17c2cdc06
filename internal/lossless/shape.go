package lossless

import (
	"cmp"
	"encoding"
	"encoding/json"
	"reflect"
	"strings"
	"sync"
)

// A Type says where JSON that is decoded into a Go type can lose something.
type Type struct {
	root *shape
	open bool // it has a place of type any
}

var types sync.Map // from a reflect.Type to its *Type

// TypeFor returns the same pointer in each call.
func TypeFor[T any]() *Type {
	t := reflect.TypeFor[T]()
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
	fields map[string]field // of a struct, by their names in JSON
	items  *shape           // of a map or list
}

type field struct {
	name     string
	shape    *shape
	isStruct bool // and not a pointer to one, so it exists even when its JSON is left out
}

func (s *shape) isList() bool { return s.fields == nil && s.goType.Kind() != reflect.Map }

// fieldFor finds the field that a quoted key is decoded into.
func (s *shape) fieldFor(key []byte) (field, bool) {
	if f, found := s.fields[string(key[1:len(key)-1])]; found {
		return f, true
	}
	name := unquote(key)
	for _, f := range s.fields {
		if strings.EqualFold(f.name, name) {
			return f, true
		}
	}
	return field{}, false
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
		s = &shape{goType: t}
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

// fieldsOf follows encoding/json: the fields of an embedded struct count, unless one further out has their name.
func (b *builder) fieldsOf(t reflect.Type) map[string]field {
	fields, seen := map[string]field{}, map[reflect.Type]bool{t: true}
	for queue := []reflect.Type{t}; len(queue) > 0; queue = queue[1:] {
		for f := range queue[0].Fields() {
			tag := f.Tag.Get("json")
			name, _, _ := strings.Cut(tag, ",")
			inner := f.Type
			if inner.Kind() == reflect.Pointer {
				inner = inner.Elem()
			}
			embedsStruct := f.Anonymous && inner.Kind() == reflect.Struct
			switch {
			case tag == "-" || !f.IsExported() && !embedsStruct:
			case embedsStruct && name == "":
				if !seen[inner] {
					seen[inner], queue = true, append(queue, inner)
				}
			default:
				name = cmp.Or(name, f.Name)
				if _, taken := fields[name]; !taken {
					fields[name] = field{name, b.shapeOf(f.Type), f.Type.Kind() == reflect.Struct}
				}
			}
		}
	}
	return fields
}

func decodesItself(t reflect.Type) bool {
	return implements[json.Unmarshaler](t) || implements[encoding.TextUnmarshaler](t)
}

func implements[I any](t reflect.Type) bool {
	return reflect.PointerTo(t).Implements(reflect.TypeFor[I]())
}
