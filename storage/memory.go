package storage

import (
	"bytes"
	"sync"

	"github.com/tidwall/btree"
)

// Memory opens an empty store on the Go heap. It holds the whole table,
// whatever the memory budget, and is restored from the changelog at each start.
func Memory(Spec) (Store, error) {
	return &memoryStore{rows: new(btree.Map[string, []byte])}, nil
}

type memoryStore struct {
	mu   sync.RWMutex
	rows *btree.Map[string, []byte] // nil once closed
}

func (s *memoryStore) Get(key []byte) ([]byte, error) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	if s.rows == nil {
		return nil, errClosed
	}
	value, _ := s.rows.Get(string(key))
	return bytes.Clone(value), nil
}

func (s *memoryStore) Scan(from, to []byte, visit func(key, value []byte) bool) error {
	var snapshot *btree.Map[string, []byte]
	if err := s.change(func() { snapshot = s.rows.Copy() }); err != nil {
		return err
	}
	snapshot.Ascend(string(from), func(key string, value []byte) bool {
		return key < string(to) && visit([]byte(key), value)
	})
	return nil
}

func (s *memoryStore) ScanBackward(from, to []byte, visit func(key, value []byte) bool) error {
	var snapshot *btree.Map[string, []byte]
	if err := s.change(func() { snapshot = s.rows.Copy() }); err != nil {
		return err
	}
	snapshot.Descend(string(to), func(key string, value []byte) bool {
		return key == string(to) || key >= string(from) && visit([]byte(key), value)
	})
	return nil
}

func (s *memoryStore) Write(changes []Change) error {
	return s.change(func() {
		for _, c := range changes {
			if c.Value == nil {
				s.rows.Delete(string(c.Key))
			} else {
				s.rows.Set(string(c.Key), bytes.Clone(c.Value))
			}
		}
	})
}

func (s *memoryStore) DeleteRange(from, to []byte) error {
	return s.change(func() {
		s.rows.Copy().Ascend(string(from), func(key string, _ []byte) bool {
			if key >= string(to) {
				return false
			}
			s.rows.Delete(key)
			return true
		})
	})
}

func (s *memoryStore) Close() error { return s.change(func() { s.rows = nil }) }

func (s *memoryStore) change(apply func()) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.rows == nil {
		return errClosed
	}
	apply()
	return nil
}
