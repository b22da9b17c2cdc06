package table

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/goka/goka/internal/record"
	"github.com/goka/goka/storage"
)

// A shelf is one partition's part of a store. Its keys start with the partition
// number and a kind, so bookkeeping cannot collide with an application's keys.
type shelf struct {
	store     storage.Store
	partition int32
}

const (
	kindBookmark = 0
	kindRow      = 1
	kindEnd      = 0xff

	prefixBytes = 4 + 1

	storeVersion = 1

	// A row's first byte says what follows.
	rowPlain = 0
)

// A bookmark says which changelog the rows came from, and how far they go.
type bookmark struct {
	Version  int             `json:"version"`
	TopicID  string          `json:"topic"`
	Position record.Position `json:"position"`

	// CaughtUp is a time at which no tombstone had been missed.
	CaughtUp time.Time `json:"caughtUp"`

	// Inputs are the topics that the table was built from.
	Inputs []record.InputID `json:"inputs"`
}

func (b *bookmark) noteInputs(cursors []record.Cursor) {
	for _, c := range cursors {
		if !slices.Contains(b.Inputs, c.Input) {
			b.Inputs = append(b.Inputs, c.Input)
		}
	}
}

func (s shelf) appendPrefix(b []byte, kind byte) []byte {
	return append(binary.BigEndian.AppendUint32(b, uint32(s.partition)), kind)
}

// bookmark returns nil for an empty shelf.
func (s shelf) bookmark() (*bookmark, error) {
	data, err := s.store.Get(s.appendPrefix(nil, kindBookmark))
	if data == nil || err != nil {
		return nil, err
	}
	b := new(bookmark)
	err = json.Unmarshal(data, b)
	if b.Version != storeVersion {
		return nil, record.UnknownVersion("local store", b.Version, storeVersion)
	}
	return b, err
}

func (s shelf) get(key []byte) ([]byte, error) {
	row, err := s.store.Get(append(s.appendPrefix(make([]byte, 0, prefixBytes+len(key)), kindRow), key...))
	if row == nil || err != nil {
		return nil, err
	}
	if len(row) == 0 || row[0] != rowPlain {
		return nil, fmt.Errorf("the stored row of key %.100q is of a kind that this release of goka does not know", key)
	}
	return row[1:], nil
}

// write stores changes and the bookmark after them in one batch. Written
// apart, a crash could keep the bookmark and lose the rows, and no later
// restore would fetch them.
func (s shelf) write(changes []record.Change, b bookmark) error {
	mark, err := json.Marshal(b)
	if err != nil {
		return err
	}
	size := 0
	for _, c := range changes {
		size += prefixBytes + len(c.Key) + 1 + len(c.Value)
	}
	arena := make([]byte, 0, size)
	batch := make([]storage.Change, len(changes), len(changes)+1)
	for i, c := range changes {
		arena = append(s.appendPrefix(arena[len(arena):], kindRow), c.Key...)
		batch[i].Key = arena
		if c.Value != nil {
			arena = append(append(arena[len(arena):], rowPlain), c.Value...)
			batch[i].Value = arena
		}
	}
	return s.store.Write(append(batch, storage.Change{Key: s.appendPrefix(nil, kindBookmark), Value: mark}))
}

func (s shelf) clear() error {
	return s.store.DeleteRange(s.appendPrefix(nil, kindBookmark), s.appendPrefix(nil, kindEnd))
}
