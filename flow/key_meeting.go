package flow

import (
	"encoding/binary"
	"fmt"
	"strings"
	"sync/atomic"

	"github.com/goka/goka/internal/frame"
)

// A keyMeeting warns once if the two sides of a join frame their keys differently, which
// would leave the join empty in silence. All tasks share it, since such keys also go to different partitions.
type keyMeeting struct {
	stage  string
	first  [2]atomic.Pointer[string] // key of each side
	warned atomic.Bool
}

func (k *keyMeeting) see(f *frame.Frame, side int) {
	if f.Key == "" || k.warned.Load() {
		return
	}
	if k.first[side].Load() == nil {
		k.first[side].Store(new(strings.Clone(f.Key)))
	}
	other := k.first[1-side].Load()
	if other == nil || framingOf(f.Key) == framingOf(*other) || k.warned.Swap(true) {
		return
	}
	f.Input.Logger.Warn("the two sides of a join frame their keys differently, and such keys never meet: "+
		"give the sources DecodeKeys, or take the keys from the values with KeyBy",
		"stage", k.stage, "key", describeKey(f.Key), "otherSide", describeKey(*other))
}

// framingOf returns the start of a key that its serializer has added, which is a schema's id or the first name in a JSON object.
func framingOf(key string) string {
	const idBytes, guidBytes = 1 + 4, 1 + 16 // with their magic byte
	switch {
	case len(key) > idBytes && key[0] == 0 && key[1] == 0 && key[2:idBytes] != "\x00\x00\x00": // a small binary number has no id
		return key[:idBytes]
	case len(key) > guidBytes && key[0] == 1:
		return key[:guidBytes]
	case strings.HasPrefix(key, `{"`):
		return key[:strings.IndexByte(key, ':')+1]
	}
	return ""
}

func describeKey(key string) string {
	switch framing := framingOf(key); {
	case framing == "":
		return fmt.Sprintf("%.100q with no framing", key)
	case framing[0] == 0:
		return fmt.Sprintf("%.100q with schema id %d", key[len(framing):], binary.BigEndian.Uint32([]byte(framing[1:])))
	case framing[0] == 1:
		return fmt.Sprintf("%.100q with schema GUID %x", key[len(framing):], framing[1:])
	}
	return fmt.Sprintf("%.100s in JSON", key)
}
