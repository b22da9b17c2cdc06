package storage

import (
	"bytes"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"
)

type logLines chan string

func (l logLines) Write(line []byte) (int, error) {
	select {
	case l <- string(line):
	default:
	}
	return len(line), nil
}

func TestALongWaitForTheDiskIsNamedAndEndsWhenTheStoreCloses(t *testing.T) {
	t.Parallel()
	// Flushes make files, and so do compactions. Large writes make theirs under another name.
	for awaited, valueBytes := range map[string]int{"a flush": 200 << 10, "a compaction": ingestBytes} {
		t.Run(awaited, func(t *testing.T) {
			t.Parallel()
			dir, log, healed := t.TempDir(), make(logLines, 10), make(chan struct{})
			s, err := openPebble(Spec{Dir: dir, Logger: slog.New(slog.NewTextHandler(log, nil))}, errorfs.Wrap(vfs.Default, errorfs.InjectorFunc(func(op errorfs.Op) error {
				if op.Kind == errorfs.OpCreate && strings.HasSuffix(op.Path, ".sst") {
					<-healed
				}
				return nil
			})))
			must(t, err)
			s.longWait = 50 * time.Millisecond
			var written []byte
			result, closed := make(chan error), make(chan error)
			go func() {
				for round := 0; ; round++ {
					value := append(fmt.Append(nil, round), make([]byte, valueBytes)...)
					_, err := s.Get([]byte("key"))
					if err = errors.Join(err, s.Write([]Change{{[]byte("key"), value}})); err != nil {
						result <- err
						return
					}
					written = value
				}
			}()
			inTime(t, s, func() error {
				if line := <-log; !strings.Contains(line, awaited) || !strings.Contains(line, s.dir) {
					return errors.New(line)
				}
				go func() { closed <- s.Close() }()
				if err := <-result; !errors.Is(err, errClosed) {
					return err
				}
				close(healed)
				return <-closed
			})
			reopened := open(t, Pebble, dir)
			if got, err := reopened.Get([]byte("key")); err != nil || !bytes.Equal(got, written) {
				t.Errorf("the last write that succeeded was not saved: %v", err)
			}
			must(t, reopened.Close())
		})
	}
}
