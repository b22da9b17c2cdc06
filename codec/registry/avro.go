package registry

import (
	"encoding/binary"
	"fmt"

	"github.com/hamba/avro/v2"
)

const (
	// maxAvroDepth keeps a recursive schema from overflowing the stack. JSON and
	// Protocol Buffers have the same limit.
	maxAvroDepth = 10_000

	// maxEmptyItems limits a message's array items that take no bytes, such as nulls.
	maxEmptyItems = 1 << 16
)

// checkAvro walks a message without allocating. The decoders make room for an
// array before they read it, and take missing bytes for zeros.
func checkAvro(schema avro.Schema, body []byte) error {
	if schema == nil || schema.Type() == avro.Bytes { // which the serializers write with no length
		return nil
	}
	w := avroWalk{rest: body}
	w.value(schema, 0)
	if w.err != nil {
		return fmt.Errorf("the value does not fit its Avro schema: %w", w.err)
	}
	return nil
}

// An avroWalk keeps its first error. After that it reads zeros, and enters no value.
type avroWalk struct {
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

func (w *avroWalk) value(schema avro.Schema, depth int) {
	if depth > maxAvroDepth {
		w.fail("it is nested more than %d deep", maxAvroDepth)
	}
	if w.err != nil {
		return
	}
	switch s := schema.(type) {
	case *avro.RefSchema:
		w.value(s.Schema(), depth)
	case *avro.RecordSchema:
		for _, field := range s.Fields() {
			w.value(field.Type(), depth+1)
		}
	case *avro.UnionSchema:
		if branch := w.number(binary.MaxVarintLen32); branch < 0 || branch >= int64(len(s.Types())) {
			w.fail("a union has no branch %d", branch)
		} else {
			w.value(s.Types()[branch], depth)
		}
	case *avro.ArraySchema:
		w.blocks(func() { w.value(s.Items(), depth+1) })
	case *avro.MapSchema:
		w.blocks(func() {
			w.scalar(avro.String)
			w.value(s.Values(), depth+1)
		})
	case *avro.FixedSchema:
		w.skip(int64(s.Size()))
	default:
		w.scalar(s.Type())
	}
}

// scalar passes over nothing for a null.
func (w *avroWalk) scalar(kind avro.Type) {
	switch kind {
	case avro.Boolean:
		w.skip(1)
	case avro.Float:
		w.skip(4)
	case avro.Double:
		w.skip(8)
	case avro.Int, avro.Enum:
		w.number(binary.MaxVarintLen32)
	case avro.Long:
		w.number(binary.MaxVarintLen64)
	case avro.String, avro.Bytes:
		w.skip(w.number(binary.MaxVarintLen64))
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
