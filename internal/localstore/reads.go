package localstore

import (
	"fmt"

	"github.com/goka/goka/codec"
)

// ErrRestoring is the error of reading a copy that has not caught up.
var ErrRestoring = fmt.Errorf("the table is being restored, and is %w", codec.ErrUnavailable)

// OneEra returns the [Partition.Era] of a partition that is not rebuilt while it is being read.
func OneEra(isWhole func() bool) func() int64 {
	return func() int64 {
		if isWhole() {
			return 1
		}
		return 0
	}
}

// pinned is for several reads that belong together. They fail once the partition has begun to be rebuilt.
func (s Partition) pinned() Partition {
	if era := s.Era; era != nil {
		first := era()
		s.Era = OneEra(func() bool { return first != 0 && era() == first })
	}
	return s
}

// whole makes one read of the store. It fails unless all of the partition was
// there from its beginning to its end, since a row that is missing would pass for absent.
func (s Partition) whole(read func() error) error {
	if s.Era == nil {
		return read()
	}
	era := s.Era()
	if era == 0 {
		return ErrRestoring
	}
	err := read()
	if err == nil && s.Era() != era {
		return ErrRestoring
	}
	return err
}

func (s Partition) get(key []byte) (value []byte, err error) {
	err = s.whole(func() (err error) {
		value, err = s.Store.Get(key)
		return err
	})
	if err != nil {
		return nil, err
	}
	return value, nil
}

func (s Partition) scanRows(keys Span, visit func(key, row []byte) bool) error {
	end := s.appendPrefix(nil, kindRow+1)
	if keys.HasEnd {
		end = s.rowKey(keys.To)
	}
	return s.whole(func() error { return s.Store.Scan(s.rowKey(keys.From), end, visit) })
}
