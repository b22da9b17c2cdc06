package flow

import (
	"fmt"
	"reflect"
	"regexp"
	"strings"

	"github.com/goka/goka/codec"
	"github.com/goka/goka/internal/frame"
	"github.com/goka/goka/internal/handlers"
	"github.com/goka/goka/internal/lossless"
)

// Go compiles a generic function, and every method of a generic type, anew for each shape of type that a program
// uses it with. So the public ones only wrap their arguments, and the operators behind them hold values as any.
// A struct that they can reach must hold no generic type either, or each program would compile that one's methods.

// A format is a codec with its type erased.
type format struct {
	description string // an app's commits hold it

	// These are nil for the rows of fields that only an operator reads.
	codec  any // the codec.Codec[T]
	encode func(any) ([]byte, error)
	decode func([]byte) (any, error)

	survival lossless.Survival
}

func formatOf[T any](c codec.Codec[T]) *format {
	described := undescribedFormatOf(c)
	described.examine(reflect.TypeOf((*T)(nil)).Elem())
	return described
}

func (c *format) examine(value reflect.Type) {
	c.description = describe(c.codec, value)
	if json, ok := c.codec.(interface {
		SurvivalOf(reflect.Type) lossless.Survival
	}); ok {
		c.survival = json.SurvivalOf(value)
	} else {
		c.survival.Always = c.is(&format{codec: codec.Int64()}) || c.is(&format{codec: codec.String()})
	}
}

// undescribedFormatOf is quick enough to be called for each event.
func undescribedFormatOf[T any](c codec.Codec[T]) *format {
	return &format{
		codec:  c,
		encode: func(value any) ([]byte, error) { return c.Encode(as[T](value)) },
		decode: func(data []byte) (any, error) { return c.Decode(data) },
	}
}

// as gives a value its type back. It takes nil for the zero value, which an aggregate starts from.
func as[T any](value any) (typed T) {
	if value != nil {
		typed = value.(T)
	}
	return typed
}

// Encode never returns nil without an error, since nil stands for a missing value.
func (c *format) Encode(value any) ([]byte, error) {
	data, err := c.encode(value)
	if data == nil {
		data = []byte{}
	}
	return data, err
}

// Decode makes a format a codec.Codec[any].
func (c *format) Decode(data []byte) (any, error) { return c.decode(data) }

// HasUnknownFields implements [lossless.Keeper].
func (c *format) HasUnknownFields(stored []byte) bool {
	return lossless.HasUnknownFields(c.codec, stored)
}

// KeepUnknownFields implements [lossless.Keeper].
func (c *format) KeepUnknownFields(stored, updated []byte) ([]byte, error) {
	return lossless.KeepUnknownFields(c.codec, stored, updated)
}

// is reports whether two formats have one codec, so that bytes may pass from one to the other.
func (c *format) is(other *format) bool {
	return c == other || other != nil && c.codec != nil && reflect.ValueOf(c.codec).Comparable() && c.codec == other.codec
}

// decoded fails the message at hand if there was an error in decoding it.
func decoded(f *frame.Frame, err error) (ok bool) {
	f.Fail(handlers.DecodingFailure(err))
	return err == nil
}

// qualifiers are the parts of a type's name that say where it is declared.
var qualifiers = regexp.MustCompile(`[\w./%~-]*\.|·\d+`)

// describe names a codec's type of value and its kind, as in "Order as json". An app's
// commits hold that, so a type may move to another package, and may gain or lose fields.
func describe(c any, value reflect.Type) string {
	if own, ok := c.(interface{ describe() string }); ok {
		return own.describe()
	}
	kind, _, _ := strings.Cut(qualifiers.ReplaceAllString(fmt.Sprintf("%T", c), ""), "[")
	kind = strings.TrimSuffix(strings.TrimPrefix(kind, "*"), "Codec")
	return fmt.Sprintf("%.200s as %.50s", qualifiers.ReplaceAllString(value.String(), ""), kind)
}
