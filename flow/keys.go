package flow

import (
	"fmt"

	"github.com/goka/goka/codec"
	"github.com/goka/goka/internal/frame"
)

// DecodeKeys gives a source's events, rows and deletions the key that keyOf makes of their record's key. Keys are otherwise
// compared byte for byte, so two that differ only in a schema id, or in how their JSON is written, never meet.
//
// A null key stays null. One that cannot be decoded goes to the app's error policy.
func DecodeKeys[K any](c codec.Codec[K], keyOf func(K) string) SourceOption {
	if c == nil || keyOf == nil {
		return SourceOption{func(in *input) { in.stage.app.require(false, "source %s: DecodeKeys was given nil", in.name()) }}
	}
	return decodeKeys(&keyFormat{"keys of " + formatOf(c).description, func(data []byte) (string, error) {
		key, err := c.Decode(data)
		if err != nil {
			return "", err
		}
		return keyOf(key), nil
	}})
}

func decodeKeys(k *keyFormat) SourceOption { return SourceOption{func(in *input) { in.keys = k }} }

// A keyFormat turns the keys of a source's records into those of its messages.
type keyFormat struct {
	description string // an app's commits hold it
	decode      func([]byte) (string, error)
}

// before returns the source's first step.
func (k *keyFormat) before(next step) step {
	return func(f *frame.Frame, m message) {
		if !m.keyless {
			key, err := k.decode(f.Record.Key)
			if err != nil {
				decoded(f, fmt.Errorf("its key %.100q: %w", m.key, err))
				return
			}
			m.key = key
		}
		next(f, m)
	}
}
