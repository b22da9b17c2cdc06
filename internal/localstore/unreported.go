package localstore

import (
	"encoding/binary"
	"fmt"

	"github.com/goka/goka/internal/record"
	"github.com/goka/goka/storage"
)

// Unreported are changes of one partition that a view's callback has yet to be told of.
type Unreported struct {
	Partitions int32 // the topic's count when they were read
	Changes    []record.Change
}

// The key lies next to the bookmark, so a write of both spans no more of the store's files.
func (s Partition) unreportedKey() []byte { return append(s.appendPrefix(nil, kindBookmark), 'u') }

// SetUnreported replaces those that the partition has.
func (s Partition) SetUnreported(u Unreported) error {
	var encoded, row []byte
	if len(u.Changes) > 0 {
		encoded = binary.AppendUvarint(nil, uint64(u.Partitions))
	}
	for _, c := range u.Changes {
		row = AppendRow(row[:0], record.Change{Value: c.Value, Timestamp: c.Timestamp})
		encoded = record.AppendField(record.AppendField(encoded, c.Key), row)
	}
	return s.Store.Write([]storage.Change{{Key: s.unreportedKey(), Value: encoded}})
}

// Unreported returns what was last set.
func (s Partition) Unreported() (u Unreported, err error) {
	encoded, err := s.Store.Get(s.unreportedKey())
	if encoded == nil || err != nil {
		return u, err
	}
	r := record.NewReader(encoded)
	u.Partitions = int32(r.Number())
	for r.More() {
		c, err := ParseRow(string(r.Field()), r.Field())
		if err != nil {
			return Unreported{}, err
		}
		u.Changes = append(u.Changes, c)
	}
	if _, ok := r.Rest(); !ok || u.Partitions <= s.Number {
		return Unreported{}, fmt.Errorf("the unreported changes of partition %d are malformed", s.Number)
	}
	return u, nil
}
