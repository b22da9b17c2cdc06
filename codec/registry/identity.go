package registry

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"path"
	"reflect"
	"slices"
	"strings"

	"github.com/twmb/avro"
)

// An identity is what tells one type of record from another. Its zero value is that of any other value, and fits all.
type identity struct {
	names  []string // its own, and then any former ones
	fields []string

	optional []string // fields of a Go struct that have no tag while others do, so they are probably in no schema
}

// fits reports whether a writer has our name, or all our fields, or is an older one that has only fields of ours.
func (ours identity) fits(writer identity) bool {
	switch {
	case len(ours.fields) == 0, len(writer.fields) == 0 && len(writer.names) == 0:
		return true
	case ours.sharesName(writer), areAmong(ours.fields, writer.fields):
		return true
	case len(writer.fields) > 0 && areAmong(writer.fields, slices.Concat(ours.fields, ours.optional)):
		return true
	}
	return len(writer.names) == 0 && slices.ContainsFunc(writer.fields, among(ours.fields)) // JSON Schema needs no name
}

// resembles reports whether a writer has most of our fields.
func (ours identity) resembles(writer identity) bool {
	missing := slices.DeleteFunc(slices.Clone(ours.fields), among(writer.fields))
	return 2*len(missing) < len(ours.fields)
}

func (ours identity) sharesName(other identity) bool {
	return slices.ContainsFunc(other.names, among(ours.names))
}

func (ours identity) String() string {
	return fmt.Sprintf("%s{%s}", cmp.Or(ours.names...), strings.Join(ours.fields, ", "))
}

func among(names []string) func(string) bool {
	return func(name string) bool {
		return slices.ContainsFunc(names, func(other string) bool { return strings.EqualFold(name, other) })
	}
}

func areAmong(some, all []string) bool {
	return !slices.ContainsFunc(some, func(name string) bool { return !among(all)(name) })
}

// structIdentity goes by the tags of one format.
func structIdentity(t reflect.Type, format string) (id identity) {
	if t.Kind() != reflect.Struct {
		return id
	}
	id.names = []string{t.Name()}
	for _, f := range reflect.VisibleFields(t) {
		switch name, _, _ := strings.Cut(f.Tag.Get(format), ","); {
		case name == "-" || !f.IsExported() || f.Anonymous && name == "":
		case name == "":
			id.optional = append(id.optional, f.Name)
		default:
			id.fields = append(id.fields, name)
		}
	}
	if len(id.fields) == 0 {
		id.fields, id.optional = id.optional, nil
	}
	return id
}

// avroStructIdentities has two for a struct without tags for Avro, since the deserializer of serde/avro goes by those for JSON.
func avroStructIdentities(t reflect.Type) []identity {
	ours := []identity{structIdentity(t, "avro")}
	isTagged := func(f reflect.StructField) bool { return f.Tag.Get("avro") != "" }
	if t.Kind() == reflect.Struct && !slices.ContainsFunc(reflect.VisibleFields(t), isTagged) {
		ours = append(ours, structIdentity(t, "json"))
	}
	return ours
}

// avroIdentity leaves out namespaces, which a Go type lacks.
func avroIdentity(schema *avro.SchemaNode) (id identity) {
	if schema.Type != "record" {
		return id
	}
	for _, name := range append([]string{schema.Name}, schema.Aliases...) {
		id.names = append(id.names, name[strings.LastIndex(name, ".")+1:])
	}
	for _, f := range schema.Fields {
		id.fields = append(id.fields, f.Name)
	}
	return id
}

type jsonSchema struct {
	Title               string
	Ref                 string `json:"$ref"`
	Properties          map[string]json.RawMessage
	AllOf, AnyOf, OneOf json.RawMessage
	Defs                map[string]json.RawMessage `json:"$defs"`
	Definitions         map[string]json.RawMessage
}

// jsonIdentity is zero unless the schema, or the definition that it refers to, lists all its properties.
func jsonIdentity(text string) (id identity) {
	var schema jsonSchema
	err := json.Unmarshal([]byte(text), &schema)
	if name := path.Base(schema.Ref); err == nil && strings.HasPrefix(schema.Ref, "#/") {
		definition := schema.Defs[name]
		if definition == nil {
			definition = schema.Definitions[name]
		}
		schema, id.names = jsonSchema{}, []string{name}
		err = json.Unmarshal(definition, &schema)
	}
	if err != nil || len(schema.Properties) == 0 || len(schema.AllOf)+len(schema.AnyOf)+len(schema.OneOf) > 0 {
		return identity{}
	}
	if schema.Title != "" && !strings.Contains(schema.Title, " ") { // which is prose, and no type's name
		id.names = append(id.names, schema.Title)
	}
	id.fields = slices.Sorted(maps.Keys(schema.Properties))
	return id
}
