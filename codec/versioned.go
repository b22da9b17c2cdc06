package codec

import (
	"bytes"
	"fmt"
	"strconv"
)

// versionMark begins a value that has a version. No JSON or protobuf begins so, and no Long is as long.
const versionMark = "\x00goka/v"

// Versioned returns a codec for a type that has changed. It writes with current, after a mark
// that holds version. What was written before is decoded by older, and then given to upgrade.
//
// For the first change, older is the codec that was in use until then. For each later one it is the
// previous result of Versioned, with a lower version. A value stays as it is stored until it is written again.
//
// The older codec cannot read what this one writes. So deploy the readers first, and do not go back.
func Versioned[T, Old any](version int, current Codec[T], older Codec[Old], upgrade func(Old) (T, error)) Codec[T] {
	c := versionedCodec[T, Old]{version: version, current: current, older: older, upgrade: upgrade}
	if previous, ok := older.(interface{ latest() int }); ok {
		c.previous = previous.latest()
	}
	if version <= c.previous {
		c.mistake = fmt.Errorf("codec.Versioned: version %d must be above %d", version, c.previous)
	} else if current == nil || older == nil || upgrade == nil {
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
	return fmt.Appendf(nil, "%s%d %s", versionMark, c.version, body), nil
}

func (c versionedCodec[T, Old]) Decode(data []byte) (v T, err error) {
	version, body := splitVersion(data)
	switch {
	case c.mistake != nil:
		return v, c.mistake
	case version == c.version:
		return c.current.Decode(body)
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

// splitVersion returns zero for a value without a mark.
func splitVersion(data []byte) (version int, body []byte) {
	if rest, marked := bytes.CutPrefix(data, []byte(versionMark)); marked {
		digits, body, spaced := bytes.Cut(rest, []byte(" "))
		if version, err := strconv.Atoi(string(digits)); err == nil && spaced && version > 0 {
			return version, body
		}
	}
	return 0, data
}
