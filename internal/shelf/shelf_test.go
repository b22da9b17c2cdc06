package shelf

import (
	"reflect"
	"testing"

	"github.com/goka/goka/internal/record"
)

func FuzzRow(f *testing.F) {
	for _, c := range []record.Change{{Value: []byte{}}, {Value: []byte("v"), Notes: []byte{7, 0}}, {Notes: []byte{7, 0}}} {
		f.Add(AppendRow(nil, c))
	}
	f.Add([]byte("\x02\xff\xff\xff\xff\xff\xff\xff\xff\xff\x01"))
	f.Fuzz(func(t *testing.T, row []byte) {
		if c, err := ParseRow("k", row); err == nil {
			if again, err := ParseRow("k", AppendRow(nil, c)); err != nil || !reflect.DeepEqual(again, c) {
				t.Fatalf("%+v was stored, and came back as %+v, %v", c, again, err)
			}
		}
	})
}
