package collections

import (
	"bytes"
	"testing"

	"github.com/goka/goka/internal/record"
)

// oneEntry is a store with a single entry.
type oneEntry record.Entry

func (e oneEntry) Get(slot string) ([]byte, error) {
	return map[string][]byte{e.Slot: e.Value}[slot], nil
}

func (e oneEntry) Page(slots record.Interval, _ bool, _ int) ([]record.Entry, error) {
	if !slots.Contains(e.Slot) || len(e.Value) == 0 {
		return nil, nil
	}
	return []record.Entry{record.Entry(e)}, nil
}

// Whatever parses must be safe to read, as the inspector and the tool do, and to expire, as its owner does.
func FuzzHeadAndEntry(f *testing.F) {
	for kind := range Type(5) {
		head := record.AppendField(record.AppendNumbers(nil, 1), "name")
		head = record.AppendNumbers(append(head, "segmnt"...), int64(kind), 2, 2, 5, 1)
		for _, field := range []string{"segmnt\x00a", "segmnt\x00b", "segmnt\x00\x80\x00\x00\x00\x00\x00\x00\x01", "\x05value"} {
			head = record.AppendField(head, field)
		}
		f.Add(head, "segmnt\x00c", []byte("\x00value"))
		f.Add(head, "segmnt\x02\x80\x00\x00\x00\x00\x00\x00\x05c", []byte{0})
	}
	f.Fuzz(func(t *testing.T, head []byte, slot string, value []byte) {
		stored := oneEntry{slot, value}
		DeclarationsIn(head)
		set, err := Parse(head, stored, &Owner{Random: func() uint64 { return 1 }})
		if err != nil {
			return
		}
		encoded := set.Encode()
		if again, err := Parse(encoded, stored, nil); err != nil || !bytes.Equal(again.Encode(), encoded) || len(encoded) > set.Size() {
			t.Fatalf("%q, within %d bytes, does not come back: %v", encoded, set.Size(), err)
		}
		for _, d := range set.Declarations() {
			c, _ := set.Open(d, 7)
			for _, backward := range []bool{false, true} {
				for key := range c.Scan(All, backward) {
					d.Type.FormatKey(key)
					c.Get(key)
				}
			}
		}
		set.Expire(7, 1<<20, 1<<20)
	})
}
