package engine

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/goka/goka/internal/frame"
	"github.com/goka/goka/internal/record"
	"github.com/goka/goka/internal/topology"
)

// maxCutKeyBytes is what a dead letter that is cut keeps of its key.
const maxCutKeyBytes = 1000

func textHeader(key, format string, values ...any) record.Header {
	return record.Header{Key: key, Value: fmt.Appendf(nil, format, values...)}
}

func sendDeadLetter(in *input, attempts int, to topology.Topic, cause error) error {
	f := &in.node.frame
	r := f.Record
	f.Headers = []record.Header{
		textHeader("goka-source-topic", "%s", in.Name),
		textHeader("goka-source-partition", "%d", f.Input.Partition),
		textHeader("goka-source-offset", "%d", f.Record.Offset),
		textHeader("goka-source-timestamp", "%d", r.TimestampMillis()),
		textHeader("goka-attempts", "%d", attempts),
		textHeader("goka-error", "%.1000s", cause),
	}
	if r.IsPacked() {
		f.Headers = append(f.Headers, textHeader("goka-source-index", "%d", r.Index))
	}
	if rekeyed := record.FindHeader(r.Headers, record.RekeyedHeader); rekeyed != nil {
		f.Headers = append(f.Headers, textHeader("goka-source-input", "%s", rekeyed))
	}
	// It gets a new timestamp, or retention could remove an old message at once.
	letter := to.Draft(r.Key)
	letter.Value, letter.Headers = r.Value, r.Headers
	if f.Firing != nil {
		letter.Value = f.State
		if f.DeadLetter != nil {
			letter.Err = cmp.Or(letter.Err, Guard(func() (err error) {
				letter.Value, err = f.DeadLetter()
				return err
			}))
		}
		f.Headers = append(f.Headers, textHeader("goka-timer", "%s", f.Firing.Name))
	}
	err := f.Emit(letter)
	original, kept := originalOf(in, f)
	if _, tooLarge := errors.AsType[*frame.TooLarge](err); !tooLarge || !kept {
		return err
	}
	f.Headers = append(f.Headers, textHeader("goka-cut",
		"left out: the value (%d bytes), its %d headers, and any key past %d bytes; the original is in %s",
		len(r.Value), len(r.Headers), maxCutKeyBytes, original))
	letter.Key, letter.Value, letter.Headers = r.Key[:min(len(r.Key), maxCutKeyBytes)], []byte{}, nil
	return f.Emit(letter)
}

// originalOf says where a message stays after it is passed over. The loop and the inboxes are
// purged, so a message there stays only if it names its origin. A firing stays nowhere.
func originalOf(in *input, f *frame.Frame) (place string, kept bool) {
	position := record.FindHeader(f.Record.Headers, record.OriginHeader)
	switch in.Kind {
	case topology.Loop:
		return fmt.Sprintf("topic %s %s", record.FindHeader(f.Record.Headers, record.RekeyedHeader), position), position != nil
	case topology.Inlet:
		return string(position), position != nil
	default:
		return fmt.Sprintf("topic %s partition %d offset %d", in.Name, f.Input.Partition, f.Record.Offset), f.Firing == nil
	}
}
