package storage

import (
	"bytes"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"

	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func specIn(dir string) Spec { return Spec{Dir: dir, Logger: slog.New(slog.DiscardHandler)} }

func open(t *testing.T, opener Opener, dir string) Store {
	t.Helper()
	s, err := opener(specIn(dir))
	must(t, err)
	return s
}

func TestStoresAgreeWithAMap(t *testing.T) {
	for name, opener := range map[string]Opener{"pebble": Pebble, "memory": Memory} {
		t.Run(name, func(t *testing.T) {
			s, model := open(t, opener, t.TempDir()), map[string][]byte{}
			random := rand.New(rand.NewPCG(1, 2))
			key := func() []byte { return []byte{byte(random.IntN(6)), byte(random.IntN(3))}[:1+random.IntN(2)] }
			for range 2000 {
				from, to := key(), key()
				if bytes.Compare(from, to) > 0 {
					from, to = to, from
				}
				inRange := func(k string) bool { return string(from) <= k && k < string(to) }
				if random.IntN(20) == 0 {
					must(t, s.DeleteRange(from, to))
					maps.DeleteFunc(model, func(k string, _ []byte) bool { return inRange(k) })
				}
				c := Change{key(), [][]byte{nil, {}, key()}[random.IntN(3)]}
				must(t, s.Write([]Change{{c.Key, []byte("overwritten")}, c}))
				model[string(c.Key)] = c.Value
				if c.Value == nil {
					delete(model, string(c.Key))
				}

				got, err := s.Get(from)
				if want := model[string(from)]; err != nil || !bytes.Equal(got, want) || (got == nil) != (want == nil) {
					t.Fatalf("Get(%v) = %#v, %v; want %#v", from, got, err, want)
				}
				var scanned []string
				must(t, s.Scan(from, to, func(k, _ []byte) bool { scanned = append(scanned, string(k)); return true }))
				want := slices.DeleteFunc(slices.Sorted(maps.Keys(model)), func(k string) bool { return !inRange(k) })
				if !slices.Equal(scanned, want) {
					t.Fatalf("Scan(%v, %v) = %q, want %q", from, to, scanned, want)
				}
			}
			must(t, s.Close())
			if _, err := s.Get(key()); err == nil || s.Write(nil) == nil || s.Close() == nil {
				t.Error("a closed store still works")
			}
		})
	}
}

func fill(s Store, megabytes int) error {
	random := rand.NewChaCha8([32]byte{})
	for i := range megabytes * 100 {
		value := make([]byte, 10<<10)
		_, _ = random.Read(value) // never fails
		if err := s.Write([]Change{{fmt.Append(nil, i), value}}); err != nil {
			return err
		}
	}
	return nil
}

func TestCloseSavesAndUnlocks(t *testing.T) {
	dir := t.TempDir()
	s := open(t, Pebble, dir)
	must(t, s.Write([]Change{{[]byte("k"), []byte("v")}}))
	if _, err := Pebble(specIn(dir + "/.")); err == nil || !strings.Contains(err.Error(), "lock") {
		t.Fatalf("opening it twice: %v", err)
	}
	must(t, s.Close())
	s = open(t, Pebble, dir)
	if got, err := s.Get([]byte("k")); string(got) != "v" {
		t.Fatalf("got %q, %v", got, err)
	}
	must(t, s.Close())
}

func TestADamagedStoreEndsUpEmpty(t *testing.T) {
	overwrite := func(path string) error {
		data, err := os.ReadFile(path)
		if err == nil {
			copy(data[len(data)/3:], "this is not what was here")
			err = os.WriteFile(path, data, 0o600)
		}
		return err
	}
	for name, c := range map[string]struct {
		files  string
		damage func(string) error
	}{
		"a bad block":        {"*.sst", overwrite},
		"a missing table":    {"*.sst", os.Remove},
		"a missing manifest": {"MANIFEST-*", os.Remove},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			s := open(t, Pebble, dir)
			must(t, errors.Join(fill(s, 1), s.Close()))
			files, _ := filepath.Glob(filepath.Join(dir, c.files))
			for _, path := range files {
				must(t, c.damage(path))
			}
			rows := 0
			count := func(_, _ []byte) bool { rows++; return true }
			s = open(t, Pebble, dir)
			if err := s.Scan(nil, []byte{0xff}, count); errors.Is(err, ErrCorrupt) {
				must(t, s.Close())
				s, rows = open(t, Pebble, dir), 0
			}
			must(t, errors.Join(s.Scan(nil, []byte{0xff}, count), s.Close()))
			if rows != 0 {
				t.Fatalf("%d rows are left after damage to %q", rows, files)
			}
		})
	}
}

func TestAFailingDiskIsAnError(t *testing.T) {
	for _, files := range []string{".sst", "MANIFEST", ""} {
		t.Run("files "+files, func(t *testing.T) {
			var full atomic.Bool
			fs := errorfs.Wrap(vfs.Default, errorfs.InjectorFunc(func(op errorfs.Op) error {
				if full.Load() && op.Kind.ReadOrWrite() == errorfs.OpIsWrite && strings.Contains(op.Path, files) {
					return syscall.ENOSPC
				}
				return nil
			}))
			dir := t.TempDir()
			s, err := openPebble(specIn(dir), fs)
			must(t, err)
			must(t, fill(s, 2))
			full.Store(true)
			for _, err := range []error{fill(s, 20), s.Close()} {
				if err == nil || !strings.Contains(err.Error(), syscall.ENOSPC.Error()) {
					t.Fatalf("got %v", err)
				}
			}
			healed := open(t, Pebble, dir)
			must(t, errors.Join(fill(healed, 2), healed.Close()))
		})
	}
}

func TestALaterFormatIsRefusedAndKept(t *testing.T) {
	dir := t.TempDir()
	must(t, open(t, Pebble, dir).Close())
	marker := filepath.Join(dir, "marker.format-version.999999.099")
	must(t, os.WriteFile(marker, nil, 0o600))
	if _, err := Pebble(specIn(dir)); err == nil || !strings.Contains(err.Error(), "version 99") {
		t.Fatal(err)
	}
	_, err := os.Stat(marker)
	must(t, err)
}

// large returns a write that is ingested. It sets its keys twice, and deletes key 0.
func large(value string) (changes []Change) {
	for _, v := range []string{"overwritten", value} {
		for i := range 20_000 {
			changes = append(changes, Change{fmt.Append(nil, i*7919%20_000), []byte(v)})
		}
	}
	return append(changes, Change{Key: []byte("0")}, Change{[]byte("1"), []byte{}})
}

func TestALargeWriteKeepsItsPlaceAmongSmallOnesThroughACrash(t *testing.T) {
	dir, crashed := t.TempDir(), t.TempDir()
	s := open(t, Pebble, dir)
	must(t, s.Write([]Change{{[]byte("0"), []byte("small")}, {[]byte("2"), []byte("small")}, {[]byte("before"), []byte("small")}}))
	must(t, errors.Join(s.Write(large("large")), s.Write([]Change{{[]byte("3"), []byte("small")}})))
	must(t, os.CopyFS(crashed, os.DirFS(dir)))
	if n := s.(*pebbleStore).db.Metrics().Ingest.Count; n != 1 {
		t.Fatal("ingests:", n)
	}
	for store, third := range map[Store]string{s: "small", open(t, Pebble, crashed): "large"} {
		for key, want := range map[string][]byte{"0": nil, "1": {}, "2": []byte("large"), "3": []byte(third), "before": []byte("small")} {
			if got, err := store.Get([]byte(key)); err != nil || !bytes.Equal(got, want) || (got == nil) != (want == nil) {
				t.Errorf("key %s is %q, want %q; %v", key, got, want, err)
			}
		}
		must(t, store.Close())
	}
}

func TestABulkLoadIsCompactedInTheEnd(t *testing.T) {
	s := open(t, Pebble, t.TempDir()).(*pebbleStore)
	for i := range sublevelsInBulk + 4 {
		must(t, s.Write(large(fmt.Sprint(i))))
	}
	for deadline := time.Now().Add(time.Minute); s.db.Metrics().Levels[0].Sublevels >= sublevelsWhileRead; time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal(s.db.Metrics())
		}
	}
	must(t, s.Close())
}
