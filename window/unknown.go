package window

import (
	"bytes"
	"errors"
	"slices"

	"github.com/goka/goka/internal/frame"
	"github.com/goka/goka/internal/lossless"
)

// unknownFields are the stored aggregates that a window's own was made from, if they have fields that
// its type lacks. A newer version of the program may have added those, so they are written back.
type unknownFields [][]byte

func unknownFieldsIn(codec any, stored []byte) unknownFields {
	if !lossless.HasUnknownFields(codec, stored) {
		return nil
	}
	return unknownFields{bytes.Clone(stored)}
}

// with is for two sessions that merge.
func (u unknownFields) with(other unknownFields) unknownFields { return slices.Concat(u, other) }

var errMergedUnknownFields = &frame.Fatal{Err: errors.New("two sessions that merge have stored fields that the aggregate's type lacks: " + lossless.Advice)}

func (u unknownFields) addTo(codec any, updated []byte) ([]byte, error) {
	switch len(u) {
	case 0:
		return updated, nil
	case 1:
		return frame.KeepUnknownFields(codec, u[0], updated)
	default:
		return nil, errMergedUnknownFields
	}
}
