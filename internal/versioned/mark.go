// Package versioned has the mark that codec.Versioned puts before a value.
package versioned

import (
	"bytes"
	"fmt"
	"strconv"
)

// No JSON or protobuf begins with the mark, and no Long is as long.
const mark = "\x00goka/v"

// Join puts the mark before a value.
func Join(version int, body []byte) []byte { return fmt.Appendf(nil, "%s%d %s", mark, version, body) }

// Split returns zero for a value without a mark.
func Split(data []byte) (version int, body []byte) {
	if rest, marked := bytes.CutPrefix(data, []byte(mark)); marked {
		digits, body, spaced := bytes.Cut(rest, []byte(" "))
		if version, err := strconv.Atoi(string(digits)); err == nil && spaced && version > 0 {
			return version, body
		}
	}
	return 0, data
}

// Refuse returns an error for a value with a mark. It is for codecs that know of no versions.
func Refuse(data []byte) error {
	if version, _ := Split(data); version > 0 {
		return fmt.Errorf("a newer version of the program wrote the value, as version %d of a codec.Versioned: read it with that codec", version)
	}
	return nil
}
