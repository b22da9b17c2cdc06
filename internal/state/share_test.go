package state

import (
	"slices"
	"testing"

	"github.com/goka/goka/internal/record"
)

func TestTablesShareTheCacheByNeed(t *testing.T) {
	for _, c := range []struct{ needs, want []int64 }{
		{[]int64{0, 0}, []int64{800, 800}},
		{[]int64{100, 5000}, []int64{200, 1400}},
		{[]int64{9000, 5000}, []int64{800, 800}},
	} {
		if got := Share(1600, c.needs); !slices.Equal(got, c.want) {
			t.Errorf("tables that need %v get %v, want %v", c.needs, got, c.want)
		}
	}
}

func TestOnlyAKeyThatCanHaveNothingButAValueIsOverwrittenUnread(t *testing.T) {
	for name, metadata := range map[string]record.KeyMetadata{
		"nothing":   {},
		"a timer":   {Timers: []record.Timer{{Name: "alarm", Due: 5}}},
		"an expiry": {Expires: noon.UnixMilli() + 1},
	} {
		p, err := Open(storeAt10(t), changelog("id", 0, 10), noon, nil)
		if err != nil {
			t.Fatal(err)
		}
		p.Put("other", []byte("old"), &metadata)
		if p.MayOverwrite([]byte("other")) {
			t.Errorf("with %s, a cached key is overwritten", name)
		}
		if err := p.Store(p.Seal(nil, 0), 0); err != nil {
			t.Fatal(err)
		}
		p.Trim(0)
		if got := p.MayOverwrite([]byte("other")); got != (name == "nothing") {
			t.Errorf("with %s, an evicted key may be overwritten: %t", name, got)
		}
	}
}

func TestATableThatIsOverwrittenGivesUpItsCacheUntilItIsRead(t *testing.T) {
	p, err := Open(storeAt10(t), changelog("id", 0, 10), noon, nil)
	for i := 0; i < unreadCheckpoints && err == nil; i++ {
		p.Put("other", []byte("value"), new(record.KeyMetadata))
		err = p.Store(p.Seal(nil, 0), 0)
	}
	if err != nil || p.Need(true) != 0 || p.Need(false) == 0 {
		t.Fatalf("it needs %d bytes, or %d if it is read: %v", p.Need(true), p.Need(false), err)
	}
	if _, _, err := p.Get([]byte("k")); err != nil || p.Need(true) != p.Need(false) {
		t.Errorf("after a read it needs %d of its %d bytes: %v", p.Need(true), p.Need(false), err)
	}
}
