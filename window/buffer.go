package window

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"sort"

	"github.com/goka/goka/codec"
)

// JoinState is a key's records that may still find a partner: the value in a
// [Joiner]'s table, whose codec must be [JoinCodec].
type JoinState[L, R any] struct {
	left  buffer[L]
	right buffer[R]
}

// MarshalText always fails. Encoders such as encoding/json would otherwise
// store a JoinState without its records. Use [JoinCodec].
func (JoinState[L, R]) MarshalText() ([]byte, error) {
	return nil, errors.New("window: this codec would lose the buffered records: declare the table with window.JoinCodec")
}

func (s JoinState[L, R]) size() int { return len(s.left) + len(s.right) }

// A buffer is one side's records, by event time and then by arrival.
type buffer[T any] []buffered[T]

type buffered[T any] struct {
	ms      int64
	matched bool
	record  T
	stored  []byte // is written back as it is, since it may have fields that T lacks
}

func (b buffer[T]) countBefore(ms int64) int {
	return sort.Search(len(b), func(i int) bool { return b[i].ms >= ms })
}

func (b *buffer[T]) insert(entry buffered[T]) {
	*b = slices.Insert(*b, b.countBefore(entry.ms+1), entry)
}

func (b *buffer[T]) takeBefore(ms int64) (taken buffer[T]) {
	n := b.countBefore(ms)
	taken, *b = (*b)[:n], (*b)[n:]
	return taken
}

// match marks and returns the records from firstMs to lastMs, both included.
func (b buffer[T]) match(firstMs, lastMs int64) buffer[T] {
	partners := b[b.countBefore(firstMs):b.countBefore(lastMs+1)]
	for i := range partners {
		partners[i].matched = true
	}
	return partners
}

// JoinCodec returns the codec for a [Joiner]'s table, given those of its two sides.
func JoinCodec[L, R any](left codec.Codec[L], right codec.Codec[R]) codec.Codec[JoinState[L, R]] {
	if left == nil || right == nil {
		return nil // which goka refuses, with the table's name
	}
	return joinCodec[L, R]{left, right}
}

type joinCodec[L, R any] struct {
	left  codec.Codec[L]
	right codec.Codec[R]
}

func (c joinCodec[L, R]) Encode(s JoinState[L, R]) ([]byte, error) {
	w := newWriter(kindJoin, s.size())
	if err := writeBuffer(&w, s.left, c.left); err != nil {
		return nil, fmt.Errorf("window: encode a left record: %w", err)
	}
	if err := writeBuffer(&w, s.right, c.right); err != nil {
		return nil, fmt.Errorf("window: encode a right record: %w", err)
	}
	return w.data, nil
}

func (c joinCodec[L, R]) Decode(data []byte) (JoinState[L, R], error) {
	r := newReader(bytes.Clone(data), kindJoin)
	left := readBuffer(&r, "left", c.left)
	right := readBuffer(&r, "right", c.right)
	if err := r.finish(); err != nil {
		return JoinState[L, R]{}, err
	}
	return JoinState[L, R]{left, right}, nil
}

func writeBuffer[T any](w *writer, b buffer[T], records codec.Codec[T]) error {
	w.beginList(len(b))
	for _, entry := range b {
		value := entry.stored
		if value == nil {
			var err error
			if value, err = records.Encode(entry.record); err != nil {
				return err
			}
		}
		var matched uint64
		if entry.matched {
			matched = 1
		}
		w.entry(entry.ms, matched, value)
	}
	return nil
}

// readBuffer leaves any error in r.
func readBuffer[T any](r *reader, side string, records codec.Codec[T]) buffer[T] {
	count := r.beginList()
	b := make(buffer[T], 0, roomFor(count))
	for i := range count {
		ms, matched, encoded := r.entry()
		if matched > 1 || i > 0 && ms < b[i-1].ms {
			r.fail("a record has unknown flags or is out of order")
		}
		if r.err != nil {
			break
		}
		record, err := records.Decode(encoded)
		if err != nil {
			r.err = fmt.Errorf("window: decode a %s record: %w", side, err)
			break
		}
		b = append(b, buffered[T]{ms, matched == 1, record, encoded})
	}
	return b
}
