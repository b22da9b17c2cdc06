package registry

import (
	"encoding/binary"
	"encoding/json"
	"fmt"

	"github.com/twmb/avro"
)

const (
	// maxAvroDepth keeps a recursive schema from overflowing the stack. JSON and
	// Protocol Buffers have the same limit.
	maxAvroDepth = 10_000

	// maxEmptyItems limits a message's array items that take no bytes, such as nulls.
	maxEmptyItems = 1 << 16
)

// An avroSchema refers to each named type by its full name.
type avroSchema struct {
	root     *avro.SchemaNode
	named    map[string]*avro.SchemaNode
	identity identity
}

// parseAvro is given the schemas that one refers to, each after its own references.
func parseAvro(text string, referenced []string) (*avroSchema, error) {
	var names avro.SchemaCache
	anyName := avro.WithLaxNames(nil)
	for _, other := range referenced {
		_, _ = names.Parse(layoutOf(other), anyName) // a failure shows where the name is used
	}
	whole, err := names.Parse(layoutOf(text), anyName)
	var canonical *avro.Schema
	if err == nil {
		canonical, err = avro.Parse(string(whole.Canonical()), anyName)
	}
	if err != nil {
		return nil, fmt.Errorf("the value cannot be checked, since its Avro schema is not valid: %w", err)
	}
	s := &avroSchema{canonical.Root(), map[string]*avro.SchemaNode{}, avroIdentity(whole.Root())}
	s.addNames(s.root)
	return s, nil
}

// layoutOf drops the attributes that have no say in a value's bytes. The parser refuses
// faults in them, such as a decimal's precision of zero, which the deserializers pass over.
func layoutOf(text string) string {
	var schema any
	if json.Unmarshal([]byte(text), &schema) != nil {
		return text
	}
	dropAnnotations(schema)
	layout, _ := json.Marshal(schema) // it came from JSON
	return string(layout)
}

func dropAnnotations(node any) {
	switch node := node.(type) {
	case []any:
		for _, item := range node {
			dropAnnotations(item)
		}
	case map[string]any:
		for attribute, value := range node {
			switch attribute {
			case "type", "name", "namespace", "aliases", "fields", "items", "values", "symbols", "size":
				dropAnnotations(value)
			default:
				delete(node, attribute)
			}
		}
	}
}

func (s *avroSchema) addNames(node *avro.SchemaNode) {
	if node == nil {
		return
	}
	if node.Name != "" {
		s.named[node.Name] = node
	}
	for i := range node.Fields {
		s.addNames(&node.Fields[i].Type)
	}
	for i := range node.Branches {
		s.addNames(&node.Branches[i])
	}
	s.addNames(node.Items)
	s.addNames(node.Values)
}

// check walks a message without allocating. The decoders make room for an
// array before they read it, and take missing bytes for zeros.
func (s *avroSchema) check(body []byte) error {
	if s.root.Type == "bytes" { // which the serializers write with no length
		return nil
	}
	w := avroWalk{named: s.named, rest: body}
	w.value(s.root, 0)
	if w.err != nil {
		return fmt.Errorf("the value does not fit its Avro schema: %w", w.err)
	}
	return nil
}

// An avroWalk keeps its first error. After that it reads zeros, and enters no value.
type avroWalk struct {
	named      map[string]*avro.SchemaNode
	rest       []byte
	emptyItems int
	err        error
}

func (w *avroWalk) fail(format string, args ...any) {
	w.rest = nil
	if w.err == nil {
		w.err = fmt.Errorf(format, args...)
	}
}

func (w *avroWalk) value(s *avro.SchemaNode, depth int) {
	if depth > maxAvroDepth {
		w.fail("it is nested more than %d deep", maxAvroDepth)
	}
	if w.err != nil {
		return
	}
	switch s.Type {
	case "null":
	case "boolean":
		w.skip(1)
	case "float":
		w.skip(4)
	case "double":
		w.skip(8)
	case "int", "enum":
		w.number(binary.MaxVarintLen32)
	case "long":
		w.number(binary.MaxVarintLen64)
	case "string", "bytes":
		w.skip(w.number(binary.MaxVarintLen64))
	case "fixed":
		w.skip(int64(s.Size))
	case "record", "error":
		for i := range s.Fields {
			w.value(&s.Fields[i].Type, depth+1)
		}
	case "union":
		if branch := w.number(binary.MaxVarintLen32); branch < 0 || branch >= int64(len(s.Branches)) {
			w.fail("a union has no branch %d", branch)
		} else {
			w.value(&s.Branches[branch], depth)
		}
	case "array":
		w.blocks(func() { w.value(s.Items, depth+1) })
	case "map":
		w.blocks(func() {
			w.skip(w.number(binary.MaxVarintLen64))
			w.value(s.Values, depth+1)
		})
	default:
		if named := w.named[s.Type]; named != nil {
			w.value(named, depth)
		} else {
			w.fail("the schema has no type %.100q", s.Type)
		}
	}
}

// blocks walks an array or a map. A negative count is followed by its block's
// size, by which a decoder skips a field that it does not want.
func (w *avroWalk) blocks(item func()) {
	for count := w.number(binary.MaxVarintLen64); count != 0; count = w.number(binary.MaxVarintLen64) {
		if count > 0 {
			w.items(uint64(count), item)
			continue
		}
		size := w.number(binary.MaxVarintLen64)
		before := len(w.rest)
		w.items(uint64(-count), item)
		if walked := before - len(w.rest); int64(walked) != size {
			w.fail("a block claims %d bytes, and has %d", size, walked)
		}
	}
}

func (w *avroWalk) items(count uint64, item func()) {
	for ; count > 0 && w.err == nil; count-- {
		before := len(w.rest)
		item()
		if len(w.rest) == before {
			w.emptyItems++
		}
		if w.emptyItems > maxEmptyItems {
			w.fail("it has more than %d items that take no bytes", maxEmptyItems)
		}
	}
}

func (w *avroWalk) number(maxBytes int) int64 {
	n, size := binary.Varint(w.rest)
	if size <= 0 || size > maxBytes {
		w.fail("a number is cut short or too large")
		return 0
	}
	w.rest = w.rest[size:]
	return n
}

func (w *avroWalk) skip(size int64) {
	if size < 0 || size > int64(len(w.rest)) {
		w.fail("it is cut short, or has a false length")
		return
	}
	w.rest = w.rest[size:]
}
