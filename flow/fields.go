package flow

import (
	"encoding/binary"
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"strings"
	"time"

	"github.com/goka/goka/codec"
	"github.com/goka/goka/internal/record"
)

// What the stages keep and send each other is a row of fields. Each is its length plus one
// as a varint, and then its bytes. A zero stands for one that is missing.

// A fieldCodec is for a value of several fields.
type fieldCodec[T any] struct {
	description string
	write       func(*writer, T)
	read        func(*reader) T
}

func (c fieldCodec[T]) Encode(v T) ([]byte, error) {
	w := writer{data: make([]byte, 0, 32)}
	c.write(&w, v)
	return w.data, w.err
}

func (c fieldCodec[T]) Decode(data []byte) (T, error) {
	r := reader{fields: record.NewReader(data)}
	v := c.read(&r)
	if rest, ok := r.fields.Rest(); !ok || len(rest) > 0 {
		return v, errMalformed
	}
	return v, r.err
}

var errMalformed = errors.New("flow: the value was not written by this kind of stage")

type writer struct {
	data []byte
	err  error
}

func (w *writer) bytes(field []byte) {
	w.data = append(record.AppendNumbers(w.data, int64(len(field))+1), field...)
}

func (w *writer) time(t time.Time) {
	w.bytes(binary.BigEndian.AppendUint64(nil, uint64(t.UnixMilli())))
}

// flag writes an empty field, or a missing one.
func (w *writer) flag(set bool) {
	if set {
		w.bytes(nil)
	} else {
		w.data = append(w.data, 0)
	}
}

// write is given nil for a missing field.
func write[T any](w *writer, c codec.Codec[T], value *T) {
	if value == nil {
		w.data = append(w.data, 0)
		return
	}
	field, err := c.Encode(*value)
	w.err = errors.Join(w.err, err)
	w.bytes(field)
}

type reader struct {
	fields record.Reader
	err    error
}

func (r *reader) optionalBytes() (field []byte, present bool) {
	length := r.fields.Number() - 1
	if rest, _ := r.fields.Rest(); length > int64(len(rest)) {
		r.err = errMalformed
		return nil, false
	}
	return r.fields.Bytes(int(max(length, 0))), length >= 0
}

// bytes reads a field that must be there, with the given length.
func (r *reader) bytes(length int) []byte {
	field, present := r.optionalBytes()
	if !present || len(field) != length {
		r.err = errMalformed
		return make([]byte, length)
	}
	return field
}

func (r *reader) time() time.Time {
	return time.UnixMilli(int64(binary.BigEndian.Uint64(r.bytes(8)))).UTC()
}

func (r *reader) text() string {
	field, present := r.optionalBytes()
	if !present {
		r.err = errMalformed
	}
	return string(field)
}

// readOptional returns nil for a missing field.
func readOptional[T any](r *reader, c codec.Codec[T]) *T {
	field, present := r.optionalBytes()
	if !present || r.err != nil {
		return nil
	}
	value, err := c.Decode(field)
	r.err = err
	return &value
}

func read[T any](r *reader, c codec.Codec[T]) (value T) {
	if found := readOptional(r, c); found != nil {
		return *found
	}
	if r.err == nil {
		r.err = errMalformed
	}
	return value
}

// qualifiers are the parts of a type's name that say where it is declared.
var qualifiers = regexp.MustCompile(`[\w./%~-]*\.|·\d+`)

// describe names a codec's type of value and its kind, as in "Order as json". An app's
// commits hold that, so a type may move to another package, and may gain or lose fields.
func describe[T any](c codec.Codec[T]) string {
	if own, ok := c.(fieldCodec[T]); ok {
		return own.description
	}
	kind, _, _ := strings.Cut(qualifiers.ReplaceAllString(fmt.Sprintf("%T", c), ""), "[")
	kind = strings.TrimSuffix(strings.TrimPrefix(kind, "*"), "Codec")
	return fmt.Sprintf("%.200s as %.50s", qualifiers.ReplaceAllString(reflect.TypeFor[T]().String(), ""), kind)
}
