package registry

import (
	"encoding/binary"
	"errors"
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
	if err := w.value(schema, 0); err != nil {
		return fmt.Errorf("the value does not fit its Avro schema: %w", err)
	}
	return nil
}

type avroWalk struct {
	rest       []byte
	emptyItems int
}

func (w *avroWalk) value(schema avro.Schema, depth int) error {
	if depth > maxAvroDepth {
		return fmt.Errorf("it is nested more than %d deep", maxAvroDepth)
	}
	switch s := schema.(type) {
	case *avro.RefSchema:
		return w.value(s.Schema(), depth)
	case *avro.RecordSchema:
		for _, field := range s.Fields() {
			if err := w.value(field.Type(), depth+1); err != nil {
				return err
			}
		}
		return nil
	case *avro.UnionSchema:
		branch, err := w.number(binary.MaxVarintLen32)
		if err != nil {
			return err
		}
		if branch < 0 || branch >= int64(len(s.Types())) {
			return fmt.Errorf("a union has no branch %d", branch)
		}
		return w.value(s.Types()[branch], depth)
	case *avro.ArraySchema:
		return w.blocks(func() error { return w.value(s.Items(), depth+1) })
	case *avro.MapSchema:
		return w.blocks(func() error {
			if err := w.scalar(avro.String); err != nil {
				return err
			}
			return w.value(s.Values(), depth+1)
		})
	case *avro.FixedSchema:
		return w.skip(int64(s.Size()))
	default:
		return w.scalar(s.Type())
	}
}

func (w *avroWalk) scalar(kind avro.Type) error {
	switch kind {
	case avro.Boolean:
		return w.skip(1)
	case avro.Float:
		return w.skip(4)
	case avro.Double:
		return w.skip(8)
	case avro.Int, avro.Enum:
		_, err := w.number(binary.MaxVarintLen32)
		return err
	case avro.Long:
		_, err := w.number(binary.MaxVarintLen64)
		return err
	case avro.String, avro.Bytes:
		size, err := w.number(binary.MaxVarintLen64)
		if err != nil {
			return err
		}
		return w.skip(size)
	default: // null
		return nil
	}
}

// blocks walks an array or a map. A negative count is followed by its block's size.
func (w *avroWalk) blocks(item func() error) error {
	for {
		count, err := w.number(binary.MaxVarintLen64)
		if err != nil || count == 0 {
			return err
		}
		if count > 0 {
			err = w.items(uint64(count), item)
		} else {
			err = w.sizedItems(uint64(-count), item)
		}
		if err != nil {
			return err
		}
	}
}

// sizedItems checks the size, by which a decoder skips a field that it does not want.
func (w *avroWalk) sizedItems(count uint64, item func() error) error {
	size, err := w.number(binary.MaxVarintLen64)
	if err != nil {
		return err
	}
	before := len(w.rest)
	if err := w.items(count, item); err != nil {
		return err
	}
	if walked := before - len(w.rest); int64(walked) != size {
		return fmt.Errorf("a block claims %d bytes, and has %d", size, walked)
	}
	return nil
}

func (w *avroWalk) items(count uint64, item func() error) error {
	for range count {
		before := len(w.rest)
		if err := item(); err != nil {
			return err
		}
		if len(w.rest) == before {
			w.emptyItems++
		}
		if w.emptyItems > maxEmptyItems {
			return fmt.Errorf("it has more than %d items that take no bytes", maxEmptyItems)
		}
	}
	return nil
}

func (w *avroWalk) number(maxBytes int) (int64, error) {
	n, size := binary.Varint(w.rest)
	if size <= 0 || size > maxBytes {
		return 0, errors.New("a number is cut short or too large")
	}
	w.rest = w.rest[size:]
	return n, nil
}

func (w *avroWalk) skip(size int64) error {
	if size < 0 || size > int64(len(w.rest)) {
		return errors.New("it is cut short, or has a false length")
	}
	w.rest = w.rest[size:]
	return nil
}
