package record

import (
	"testing"
	"time"
)

func TestARepeatIsHiddenOnlyIfTheReaderMustHaveHadItsValue(t *testing.T) {
	t.Parallel()
	noon := time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC)
	changed := func(offset int64, key, value string) Record {
		return Record{Key: []byte(key), Value: []byte(value), Offset: offset, Timestamp: noon, Headers: Stamp{Epoch: 1}.Headers()}
	}
	repeat := func(offset int64, value string, lag time.Duration) Record {
		r := changed(offset, "k", value)
		r.Headers = append(r.Headers, Unchanged(lag))
		return r
	}
	for name, c := range map[string]struct {
		records []Record
		isNew   bool
		age     time.Duration
		hidden  bool
	}{
		"remembered":                       {[]Record{changed(0, "k", "1"), repeat(1, "1", time.Hour)}, false, 2 * time.Hour, true},
		"another value is remembered":      {[]Record{changed(0, "k", "1"), repeat(1, "2", time.Hour)}, false, 0, false},
		"too young to be compacted":        {[]Record{repeat(0, "1", time.Hour)}, false, time.Minute, true},
		"old enough to be compacted":       {[]Record{repeat(0, "1", time.Hour)}, false, time.Hour, false},
		"the record before may be lost":    {[]Record{repeat(0, "1", 0)}, false, -time.Second, false},
		"a backlog with a hole":            {[]Record{repeat(1, "1", time.Hour)}, false, 0, false},
		"a new reader":                     {[]Record{repeat(0, "1", time.Hour)}, true, 0, false},
		"forgotten to stay within a limit": {[]Record{changed(0, "k", "1"), changed(1, "a", ""), changed(2, "b", ""), repeat(3, "1", 0)}, true, 0, false},
	} {
		NewRepeatFilter(TableInput{}, 0, 10, c.isNew).Hide(Batch{Records: c.records}, noon.Add(c.age), 2)
		if hidden := AsInput(&c.records[len(c.records)-1]) == nil; hidden != c.hidden {
			t.Errorf("%s: hidden is %t", name, hidden)
		}
	}
}
