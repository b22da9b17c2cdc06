package codec

import (
	"fmt"

	"github.com/goka/goka/internal/lossless"
	"github.com/goka/goka/internal/versioned"
)

// Versioned returns a codec for a type that has changed. It writes with current, after a mark
// that holds version. What was written before is decoded by older, and then given to upgrade.
//
// For the first change, older is the codec that was in use until then. For each later one it is the
// previous result of Versioned, with a lower version. A value stays as it is stored until it is written again.
// Once all have been, older and upgrade may both be nil, as in Versioned[Total, any](2, current, nil, nil).
//
// The older codec cannot read what this one writes. So deploy the readers first, and do not go back.
func Versioned[T, Old any](version int, current Codec[T], older Codec[Old], upgrade func(Old) (T, error)) Codec[T] {
	c := versionedCodec[T, Old]{version: version, current: current, older: older, upgrade: upgrade}
	if previous, ok := older.(interface{ latest() int }); ok {
		c.previous = previous.latest()
	}
	if version <= c.previous {
		c.mistake = fmt.Errorf("codec.Versioned: version %d must be above %d", version, c.previous)
	} else if current == nil || (older == nil) != (upgrade == nil) {
		c.mistake = fmt.Errorf("codec.Versioned: version %d was given nil", version)
	}
	return c
}

type versionedCodec[T, Old any] struct {
	version, previous int // zero stands for values without a mark
	current           Codec[T]
	older             Codec[Old]
	upgrade           func(Old) (T, error)
	mistake           error
}

func (c versionedCodec[T, Old]) latest() int { return c.version }

func (c versionedCodec[T, Old]) Encode(v T) ([]byte, error) {
	if c.mistake != nil {
		return nil, c.mistake
	}
	body, err := c.current.Encode(v)
	if err != nil {
		return nil, err
	}
	return versioned.Join(c.version, body), nil
}

func (c versionedCodec[T, Old]) Decode(data []byte) (v T, err error) {
	version, body := versioned.Split(data)
	switch {
	case c.mistake != nil:
		return v, c.mistake
	case version == c.version:
		return c.current.Decode(body)
	case version > c.version:
		return v, fmt.Errorf("the value has version %d, which the codec of version %d does not know: a newer version of the program wrote it", version, c.version)
	case c.older == nil:
		return v, fmt.Errorf("the value was written before version %d, and codec.Versioned has no older codec: put that back until all values are set again", c.version)
	case version > c.previous:
		return v, fmt.Errorf("the value has version %d, which the codec of version %d does not know", version, c.version)
	}
	old, err := c.older.Decode(data)
	if err == nil {
		v, err = c.upgrade(old)
	}
	if err != nil {
		err = fmt.Errorf("upgrade to version %d: %w", c.version, err)
	}
	return v, err
}

// HasUnknownFields implements [lossless.Keeper]. What an upgrade leaves behind is left on purpose.
func (c versionedCodec[T, Old]) HasUnknownFields(stored []byte) bool {
	version, body := versioned.Split(stored)
	return version == c.version && lossless.HasUnknownFields(c.current, body)
}

// KeepUnknownFields implements [lossless.Keeper].
func (c versionedCodec[T, Old]) KeepUnknownFields(stored, updated []byte) ([]byte, error) {
	if !c.HasUnknownFields(stored) {
		return updated, nil
	}
	_, stored = versioned.Split(stored)
	_, updated = versioned.Split(updated)
	body, err := lossless.KeepUnknownFields(c.current, stored, updated)
	return versioned.Join(c.version, body), err
}
