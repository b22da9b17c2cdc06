package state

import (
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/goka/goka/internal/localstore"
	"github.com/goka/goka/internal/record"
	"github.com/goka/goka/storage"

	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var noon = time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC)

func changelog(id string, start, end int64) record.Changelog {
	return record.Changelog{Log: record.Log{TopicID: id, Start: start, End: end}, DeleteRetention: time.Hour}
}

// storeAt10 has key k, and is caught up to offset 10 at noon.
func storeAt10(t *testing.T) storage.Store {
	store, _ := storage.Memory(storage.Spec{})
	p, err := Open(store, changelog("id", 0, 10), noon, nil)
	if err == nil {
		err = p.Restore(record.Batch{Records: []record.Record{{Key: []byte("k"), Value: []byte("v"), Offset: 9}}, Next: 10}, 0, nil)
	}
	if err != nil {
		t.Fatal(err)
	}
	return store
}

func TestAStoreIsTrustedOnlyIfItCanHaveMissedNothing(t *testing.T) {
	for _, c := range []struct {
		log     record.Changelog
		age     time.Duration
		rebuilt string
	}{
		{changelog("id", 10, 20), 59 * time.Minute, ""},
		{changelog("id", 0, 10), 99 * time.Hour, ""},
		{changelog("id", 0, 20), 61 * time.Minute, "tombstones"},
		{changelog("other", 0, 20), 0, "created anew"},
		{changelog("id", 11, 20), 0, "outside"},
		{changelog("id", 0, 9), 0, "outside"},
	} {
		var log strings.Builder
		p, err := Open(storeAt10(t), c.log, noon.Add(c.age), slog.New(slog.NewTextHandler(&log, nil)))
		rebuilt := log.String()
		if err != nil {
			t.Fatal(err)
		}
		wantValue, wantNext := "v", int64(10)
		if c.rebuilt != "" {
			wantValue, wantNext = "", c.log.Start
		}
		value, _, err := p.Get([]byte("k"))
		if err != nil || string(value) != wantValue || p.Next().Offset != wantNext || !strings.Contains(rebuilt, c.rebuilt) {
			t.Errorf("%+v: value %q, next %d, rebuilt %q, %v", c, value, p.Next().Offset, rebuilt, err)
		}
	}
}

func TestAnUnknownVersionIsRefusedByName(t *testing.T) {
	store := storeAt10(t)
	p, _ := Open(store, changelog("id", 0, 20), noon, nil)
	later := record.Record{Key: []byte("k"), Offset: 10, Headers: []record.Header{{Key: record.StampHeader, Value: []byte{7}}}}
	if err := p.Restore(record.Batch{Records: []record.Record{later}, Next: 11}, 0, nil); err == nil ||
		!strings.Contains(err.Error(), "offset 10: the changelog header has format version 7") {
		t.Error(err)
	}
	if err := p.batch.Write(localstore.Bookmark{Version: 7}); err != nil {
		t.Fatal(err)
	}
	if _, err := Open(store, changelog("id", 0, 20), noon, nil); err == nil || !strings.Contains(err.Error(), "local store has format version 7") {
		t.Error(err)
	}
}
